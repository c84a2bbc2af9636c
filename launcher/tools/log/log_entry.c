/* SPDX-License-Identifier: MIT */
#include "tools/log/log_entry.h"

#include <stdio.h>
#include <string.h>

static void add_field(struct entry *entry, const char *key, const json_t *value)
{
    struct entry_field *field = &entry->fields[entry->count];

    field->key = key;
    field->value = json_string_value(value);
    if (json_is_boolean(value))
        field->value = json_is_true(value) ? "true" : "false";
    if (json_is_integer(value)) {
        snprintf(field->digits, sizeof(field->digits), "%" JSON_INTEGER_FORMAT,
                 json_integer_value(value));
        field->value = field->digits;
    }
    entry->count += field->value != NULL;
}

bool entry_parse(struct entry *entry, const char *line, size_t length)
{
    entry_free(entry);
    entry->tree = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    for (void *at = json_object_iter(entry->tree); at && entry->count < ENTRY_MOST_FIELDS;
         at = json_object_iter_next(entry->tree, at))
        add_field(entry, json_object_iter_key(at), json_object_iter_value(at));
    entry->event = entry_get(entry, "event");
    return entry->event != NULL;
}

void entry_free(struct entry *entry)
{
    json_decref(entry->tree);
    entry->tree = NULL;
    entry->count = 0;
}

const char *entry_get(const struct entry *entry, const char *key)
{
    for (size_t i = 0; i < entry->count; i++)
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
