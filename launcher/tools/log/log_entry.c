/*
 * Nearly every line is a flat object of plain ASCII. Those are split in place, which is ten times
 * as fast as building a tree. Jansson takes, and judges, every other line.
 */
#include "tools/log/log_entry.h"

#include <inttypes.h>
#include <string.h>

static char *skip_blanks(char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

/* Ends the string that opens at `at`, and returns what follows it; or NULL. */
static char *split_string(char *at)
{
    if (*at++ != '"')
        return NULL;
    for (; *at != '"'; at++)
        if (*at < ' ' || *at > '~' || *at == '\\')
            return NULL;
    *at = '\0';
    return at + 1;
}

/* The end of a small whole number, or of a word that JSON knows; or NULL. */
static char *skip_scalar(char *at)
{
    size_t digits = strspn(at, "0123456789");

    if (digits > 0)
        return digits < 19 && (digits == 1 || *at != '0') ? at + digits : NULL;
    if (string_after(at, "false"))
        return at + strlen("false");
    return string_after(at, "true") || string_after(at, "null") ? at + strlen("true") : NULL;
}

static bool split_flat(struct entry *entry, char *at, const char *end)
{
    char separator = *at == '{' ? ',' : '\0';

    while (separator == ',' && entry->count < ENTRY_MOST_FIELDS) {
        char *key = skip_blanks(at + 1);
        if (!(at = split_string(key)) || *at != ':')
            return false;

        char *value = skip_blanks(at + 1);
        bool quoted = *value == '"';
        if (!(at = quoted ? split_string(value) : skip_scalar(value)))
            return false;
        separator = *at;
        *at = '\0';
        if (quoted || *value != 'n')
            entry->fields[entry->count++] = (struct entry_field){key + 1, value + quoted};
    }
    return separator == '}' && at + 1 == end;
}

static void take_from_tree(struct entry *entry)
{
    const char *key;
    json_t *value;

    json_object_foreach(entry->tree, key, value)
    {
        const char *text = json_string_value(value);

        if (json_is_boolean(value))
            text = json_is_true(value) ? "true" : "false";
        if (json_is_integer(value)) {
            text = entry->storage.data + entry->storage.length;
            text_printf(&entry->storage, "%" JSON_INTEGER_FORMAT "%c", json_integer_value(value),
                        0);
        }
        if (text && entry->count < ENTRY_MOST_FIELDS)
            entry->fields[entry->count++] = (struct entry_field){key, text};
    }
}

bool entry_parse(struct entry *entry, const char *line, size_t length)
{
    static const char slack[128];

    json_decref(entry->tree);
    entry->tree = NULL;
    entry->count = 0;
    text_clear(&entry->storage);
    text_add_bytes(&entry->storage, line, length);
    if (!split_flat(entry, entry->storage.data, entry->storage.data + length)) {
        /* The line's numbers fit in its own room, so the storage does not move beneath them. */
        text_add_bytes(&entry->storage, slack, sizeof(slack));
        text_clear(&entry->storage);
        entry->count = 0;
        entry->tree = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
        take_from_tree(entry);
    }
    entry->event = entry_get(entry, "event");
    return entry->event != NULL;
}

void entry_free(struct entry *entry)
{
    json_decref(entry->tree);
    text_free(&entry->storage);
    *entry = (struct entry){0};
}

const char *entry_get(const struct entry *entry, const char *key)
{
    /* From the end, since the last of two like keys counts. */
    for (size_t i = entry->count; i-- > 0;)
        if (*entry->fields[i].key == *key && strcmp(entry->fields[i].key, key) == 0)
            return entry->fields[i].value;
    return NULL;
}

uint64_t entry_number(const struct entry *entry, const char *key)
{
    const char *digits = entry_get(entry, key);
    uint64_t number;

    return digits && string_to_number(digits, INT64_MAX, &number) ? number : 0;
}

bool entry_has(const struct entry *entry, const char *key, const char *value)
{
    return string_equal(entry_get(entry, key), value);
}

uint64_t entry_times(const struct entry *entry)
{
    return entry_number(entry, "count") ?: 1;
}

bool entry_is_refusal(const struct entry *entry)
{
    return entry_has(entry, "verdict", "deny") || entry_has(entry, "action", "refused");
}

void entry_add_destination(const struct entry *entry, struct text *out)
{
    const char *host = entry_get(entry, "host") ?: entry_get(entry, "address") ?: "?";
    const char *port = entry_get(entry, "port");
    bool bracketed = *host != '[' && strchr(host, ':');

    text_add(out, bracketed ? "[" : "");
    text_add(out, host);
    text_add(out, bracketed ? "]" : "");
    text_add(out, port ? ":" : "");
    text_add(out, port ?: "");
    text_add(out, entry_has(entry, "protocol", "udp") ? "/udp" : "");
}
