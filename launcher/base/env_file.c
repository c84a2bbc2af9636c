/* SPDX-License-Identifier: MIT */
#include "base/env_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/policy_syntax.h"
#include "base/text.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *after_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

static char *read_bare(const char *start)
{
    const char *value = after_blanks(start);
    const char *end = value;

    for (const char *at = value; *at && !(*at == '#' && at > start && isblank((uint8_t)at[-1]));
         at++)
        if (!isblank((uint8_t)*at))
            end = at + 1;
    return xstrndup(value, (size_t)(end - value));
}

/* A quoted value may go on in the lines below, which moves `*index`. */
static char *read_quoted(const strings *rows, size_t *index, const char *at, struct error *error)
{
    autotext struct text value = {0};
    char quote = *at++;

    for (; *at != quote; at++) {
        while (!*at && *index + 1 < rows->count) {
            text_add(&value, "\n");
            at = rows->items[++*index];
        }
        if (!*at) {
            error_set(error, "the quote that starts this value is never closed");
            return NULL;
        }
        if (*at == quote)
            break;
        bool escaped = quote == '"' && *at == '\\' && at[1] && strchr("n\"\\$", at[1]);
        at += escaped;
        text_add_bytes(&value, escaped && *at == 'n' ? "\n" : at, 1);
    }
    at = after_blanks(at + 1);
    if (!*at || *at == '#')
        return xstrdup(text_string(&value));
    error_set_with_fix(error, error_of("text follows the value's closing quote"),
                       "put the whole value in one pair of quotes");
    return NULL;
}

static bool read_entry(const strings *rows, size_t *index, env_entries *out, struct error *error)
{
    const char *row = rows->items[*index];
    const char *name = after_blanks(string_after(row, BYTE_ORDER_MARK) ?: row);
    struct env_entry entry = {.number = (unsigned)*index + 1};
    size_t length = 0;

    if (!*name || *name == '#')
        return true;
    if (string_after(name, "export ") || string_after(name, "export\t"))
        name = after_blanks(name + strlen("export"));
    while (isalnum((uint8_t)name[length]) || name[length] == '_')
        length++;
    const char *mark = after_blanks(name + length);
    if (length == 0 || isdigit((uint8_t)*name) || (*mark && *mark != '=' && *mark != '#'))
        return error_set(error, "expected NAME=VALUE, with letters, digits and _ in the name");
    if (*mark == '=') {
        const char *value = after_blanks(mark + 1);

        entry.value = *value == '"' || *value == '\'' ? read_quoted(rows, index, value, error)
                                                      : read_bare(mark + 1);
        if (!entry.value)
            return false;
    }
    entry.name = xstrndup(name, length);
    vec_push(out, entry);
    return true;
}

bool env_file_parse(const char *bytes, size_t length, env_entries *out, unsigned *failed_line,
                    struct error *error)
{
    __attribute__((cleanup(strings_free))) strings rows = {0};
    bool whole = syntax_split(bytes, length, &rows);

    *failed_line = (unsigned)rows.count;
    if (!whole)
        return error_set(error, "this is not text: it has a NUL byte");
    for (size_t index = 0; index < rows.count; index++) {
        *failed_line = (unsigned)index + 1;
        if (!read_entry(&rows, &index, out, error))
            return false;
    }
    return true;
}

void env_file_free(env_entries *entries)
{
    vec_each (entry, entries) {
        free(entry->name);
        free(entry->value);
    }
    free(entries->items);
    *entries = (env_entries){0};
}
