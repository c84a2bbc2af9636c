/* SPDX-License-Identifier: MIT */
#include "formats/git/git_config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_KEY_BYTES = 16 << 20,
};

struct cursor {
    const char *at;
    const char *end;
    bool ended;
};

/* The end reads as a line break, and so does CRLF. */
static char next(struct cursor *cursor)
{
    if (cursor->at == cursor->end) {
        cursor->ended = true;
        return '\n';
    }
    if (*cursor->at == '\r' && cursor->at + 1 < cursor->end && cursor->at[1] == '\n')
        cursor->at++;
    return *cursor->at++;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static bool is_name(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

static void add_lowered(struct text *text, char c)
{
    text_add_bytes(text, &(char){(char)tolower((unsigned char)c)}, 1);
}

static bool parse_heading(struct cursor *cursor, struct text *heading)
{
    char c;

    text_clear(heading);
    while (is_name(c = next(cursor)) || c == '.')
        add_lowered(heading, c);
    if (!is_blank(c))
        return c == ']' && heading->length > 0;
    while (is_blank(c))
        c = next(cursor);
    if (c != '"')
        return false;
    text_add(heading, ".");
    while ((c = next(cursor)) != '"') {
        if (c == '\\')
            c = next(cursor);
        if (c == '\n')
            return false;
        text_add_bytes(heading, &c, 1);
    }
    return next(cursor) == ']';
}

static bool parse_value(struct cursor *cursor, struct text *value)
{
    static const char escapes[] = "tbn\\\"";
    bool quoted = false;
    bool comment = false;
    size_t kept = 0; /* the length without trailing blanks */

    text_add(value, "");
    for (char c; (c = next(cursor)) != '\n';) {
        comment = comment || (!quoted && (c == '#' || c == ';'));
        if (comment)
            continue;
        if (!quoted && is_blank(c)) {
            text_add_bytes(value, &c, value->length > 0);
            continue;
        }
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            text_add_bytes(value, &c, 1);
        } else if ((c = next(cursor)) != '\n') {
            const char *escape = c ? strchr(escapes, c) : NULL;
            if (!escape)
                return false;
            text_add_bytes(value, &"\t\b\n\\\""[escape - escapes], 1);
        }
        kept = value->length;
    }
    value->data[value->length = kept] = '\0';
    return !quoted;
}

/* `value` stays unallocated for a key that stands alone. */
static bool parse_setting(struct cursor *cursor, char c, struct text *key, struct text *value)
{
    for (; is_name(c); c = next(cursor))
        add_lowered(key, c);
    while (c == ' ' || c == '\t')
        c = next(cursor);
    return c == '\n' || (c == '=' && parse_value(cursor, value));
}

enum git_walk git_config_walk(const char *bytes, size_t length, git_config_visitor *visit,
                              void *context, size_t *stopped)
{
    struct cursor cursor = {bytes, bytes + length, false};
    autotext struct text heading = {0};
    size_t key_bytes = 0;

    if (length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0)
        cursor.at += 3;
    while (!cursor.ended) {
        autotext struct text key = {0};
        autotext struct text value = {0};

        *stopped = (size_t)(cursor.at - bytes);
        char c = next(&cursor);
        if (c == '#' || c == ';') {
            while (next(&cursor) != '\n')
                continue;
            continue;
        }
        if (c == '\n' || is_blank(c))
            continue;
        if (c == '[' ? !parse_heading(&cursor, &heading) : !isalpha((unsigned char)c))
            return GIT_WALK_MALFORMED;
        /* Every key repeats its heading, so a small file could ask for much memory. */
        key_bytes += heading.length + 64;
        if (key_bytes > MAX_KEY_BYTES)
            return GIT_WALK_OVERGROWN;
        if (heading.length > 0) {
            text_add_bytes(&key, heading.data, heading.length);
            text_add(&key, ".");
        }
        if (c != '[' && !parse_setting(&cursor, c, &key, &value))
            return GIT_WALK_MALFORMED;
        visit(
            &(struct git_piece){
                {key.data, value.data}, c == '[', *stopped, (size_t)(cursor.at - bytes)},
            context);
    }
    return GIT_WALK_DONE;
}

static void keep_setting(const struct git_piece *piece, void *context)
{
    struct git_config *config = context;
    const char *value = piece->setting.value;

    if (!piece->heading)
        vec_push(&config->settings,
                 (struct git_setting){xstrdup(piece->setting.key), value ? xstrdup(value) : NULL});
}

bool git_config_parse(const char *bytes, size_t length, struct git_config *config)
{
    size_t stopped;
    enum git_walk result = git_config_walk(bytes, length, keep_setting, config, &stopped);

    config->overgrown |= result == GIT_WALK_OVERGROWN;
    return result == GIT_WALK_DONE;
}

static void add_quoted(struct text *out, const char *string, size_t length)
{
    text_add(out, "\"");
    for (size_t i = 0; i < length; i++) {
        if (string[i] == '"' || string[i] == '\\' || string[i] == '\n')
            text_add(out, "\\");
        text_add_bytes(out, string[i] == '\n' ? "n" : &string[i], 1);
    }
    text_add(out, "\"");
}

void git_config_format(struct text *out, const struct git_setting *setting, const char *previous)
{
    const char *key = setting->key;
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');

    if (!first || !last)
        return;
    size_t heading = (size_t)(last - key) + 1;
    if (!previous || strncmp(previous, key, heading) != 0 || strchr(previous + heading, '.')) {
        text_printf(out, "[%.*s", (int)(first - key), key);
        if (first != last) {
            text_add(out, " ");
            add_quoted(out, first + 1, (size_t)(last - first) - 1);
        }
        text_add(out, "]\n");
    }
    text_printf(out, "\t%s", last + 1);
    if (setting->value) {
        text_add(out, " = ");
        add_quoted(out, setting->value, strlen(setting->value));
    }
    text_add(out, "\n");
}

void git_config_free(struct git_config *config)
{
    vec_each (setting, &config->settings) {
        free(setting->key);
        free(setting->value);
    }
    free(config->settings.items);
    strings_free(&config->files);
    *config = (struct git_config){0};
}

static const struct git_setting *last_setting(const struct git_config *config, const char *key)
{
    for (size_t i = config->settings.count; i-- > 0;)
        if (string_equal(config->settings.items[i].key, key))
            return &config->settings.items[i];
    return NULL;
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    const struct git_setting *setting = last_setting(config, key);

    return setting ? setting->value : NULL;
}

bool git_config_enabled(const struct git_config *config, const char *key)
{
    const struct git_setting *setting = last_setting(config, key);

    return setting && (!setting->value || strcasecmp(setting->value, "true") == 0 ||
                       strcasecmp(setting->value, "yes") == 0 ||
                       strcasecmp(setting->value, "on") == 0 || strtol(setting->value, NULL, 0));
}
