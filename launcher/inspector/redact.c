/* SPDX-License-Identifier: MIT */
#include "inspector/redact.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Anything shorter would turn up in Base64 by chance. */
    SHORTEST_ENCODED = 10,
    COMPARED_BYTES = 2,
};

static void add_fitted(struct buffer *out, struct http_span to, size_t length)
{
    for (size_t count; length > 0; length -= count) {
        count = length < to.length ? length : to.length;
        buffer_add(out, (struct http_span){to.at, count});
    }
}

static const char *next_match(const char *at, const char *end, const char *from)
{
    const char *found = memmem(at, (size_t)(end - at), from, strlen(from));

    return found ? found : end;
}

/* Returns the start of the longest suffix whose bytes could all occur in a token like `from`. */
static const char *last_run(const char *start, const char *end, const char *from)
{
    while (
        end > start && end[-1] &&
        (isalnum((unsigned char)end[-1]) || strchr("-._~+/=%", end[-1]) || strchr(from, end[-1])))
        end--;
    return end;
}

/*
 * Returns the start of the first match that `end` may have cut short, or else `end`. Only the first
 * bytes are compared, because the box sees how much is buffered. If all were compared, a box that
 * can make the server echo its text could guess a secret one byte at a time.
 */
static const char *first_partial(const replacements *list, const char *start, const char *end)
{
    const char *first = end;

    vec_each (replacement, list) {
        size_t longest = strlen(replacement->from) - 1;
        const char *earliest = (size_t)(end - start) > longest ? end - longest : start;
        const char *at = last_run(earliest, end, replacement->from);

        while (at < first &&
               memcmp(at, replacement->from,
                      end - at < COMPARED_BYTES ? (size_t)(end - at) : COMPARED_BYTES) != 0)
            at++;
        first = at < first ? at : first;
    }
    return first;
}

size_t redact_apply(const replacements *list, struct http_span bytes, unsigned flags,
                    struct buffer *out)
{
    autofree const char **matches = xcalloc(list->count + 1, sizeof(*matches));
    const char *at = bytes.at;
    const char *end = at + bytes.length;
    const char *stop = flags & REDACT_LAST ? end : first_partial(list, at, end);

    for (;;) {
        const struct replacement *best = NULL;
        const char *first = stop;

        vec_each (replacement, list) {
            size_t i = (size_t)(replacement - list->items);

            if (!matches[i] || matches[i] < at)
                matches[i] = next_match(at, end, replacement->from);
            if (matches[i] < first ||
                (best && matches[i] == first && strlen(replacement->from) > strlen(best->from))) {
                first = matches[i];
                best = replacement;
            }
        }
        buffer_add(out, (struct http_span){at, (size_t)(first - at)});
        if (!best)
            return (size_t)(stop - bytes.at);
        add_fitted(out, http_span_of(best->to),
                   strlen(flags & REDACT_KEEP_LENGTH ? best->from : best->to));
        at = first + strlen(best->from);
        if (at > stop)
            stop = first_partial(list, at, end);
    }
}

bool redact_resizes(const replacements *list)
{
    vec_each (replacement, list)
        if (strlen(replacement->from) != strlen(replacement->to))
            return true;
    return false;
}

void redact_add(replacements *list, struct http_span from, struct http_span to, unsigned flags)
{
    autobuffer struct buffer fitted = {0};

    vec_each (replacement, list)
        if (strlen(replacement->from) == from.length &&
            memcmp(replacement->from, from.at, from.length) == 0)
            return;
    add_fitted(&fitted, to, flags & REDACT_KEEP_LENGTH ? from.length : to.length);
    to = buffer_span(&fitted);
    vec_push(list,
             (struct replacement){xstrndup(from.at, from.length), xstrndup(to.at, to.length)});
}

/* Returns the Base64 characters that depend only on `string`, when `offset` bytes precede it. */
static struct http_span encode_at(size_t offset, const char *string, struct buffer *out)
{
    autobuffer struct buffer shifted = {0};
    size_t first = (offset * 8 + 5) / 6;

    buffer_add(&shifted, (struct http_span){"..", offset});
    buffer_add_string(&shifted, string);
    buffer_add_base64(out, buffer_span(&shifted));
    return (struct http_span){out->data + first, buffer_length(&shifted) * 8 / 6 - first};
}

static void add_backslashed(replacements *list, const char *value, const char *placeholder,
                            const char *special)
{
    autobuffer struct buffer form = {0};

    for (const char *at = value; *at; at++) {
        if (strchr(special, *at))
            buffer_add_string(&form, "\\");
        buffer_add(&form, (struct http_span){at, 1});
    }
    redact_add(list, buffer_span(&form), http_span_of(placeholder), REDACT_KEEP_LENGTH);
}

static void add_percent_encoded(replacements *list, const char *value, const char *placeholder)
{
    autobuffer struct buffer form = {0};

    for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
        char *room = buffer_room(&form, 4);

        form.end +=
            (size_t)snprintf(room, 4, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    }
    redact_add(list, buffer_span(&form), http_span_of(placeholder), REDACT_KEEP_LENGTH);
}

void redact_add_forms(replacements *list, const char *value, const char *placeholder)
{
    redact_add(list, http_span_of(value), http_span_of(placeholder), 0);
    add_backslashed(list, value, placeholder, "\"\\");
    add_backslashed(list, value, placeholder, "\"\\/");
    add_percent_encoded(list, value, placeholder);
    for (size_t offset = 0; offset < 3; offset++) {
        autobuffer struct buffer from_text = {0};
        autobuffer struct buffer to_text = {0};
        struct http_span from = encode_at(offset, value, &from_text);
        struct http_span to = encode_at(offset, placeholder, &to_text);

        if (from.length >= SHORTEST_ENCODED && to.length > 0)
            redact_add(list, from, to, REDACT_KEEP_LENGTH);
    }
}

void redact_wipe(replacements *list)
{
    vec_each (replacement, list) {
        explicit_bzero(replacement->from, strlen(replacement->from));
        free(replacement->from);
        free(replacement->to);
    }
    free(list->items);
    *list = (replacements){0};
}
