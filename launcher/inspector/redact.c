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

/* Where the run of bytes begins that ends at `end`, and that could all be in a token like `from`.
 */
static const char *last_run(const char *start, const char *end, const char *from)
{
    while (
        end > start && end[-1] &&
        (isalnum((unsigned char)end[-1]) || strchr("-._~+/=%", end[-1]) || strchr(from, end[-1])))
        end--;
    return end;
}

/*
 * Where the first match that `end` may have cut short begins, or `end`. The box sees how much is
 * held back. Were that decided by every byte, a box that can have its own text served could guess
 * a value one byte at a time.
 */
static const char *first_partial(const swaps *list, const char *start, const char *end)
{
    const char *first = end;

    vec_each (swap, list) {
        size_t longest = strlen(swap->from) - 1;
        const char *earliest = (size_t)(end - start) > longest ? end - longest : start;
        const char *at = last_run(earliest, end, swap->from);

        while (at < first &&
               memcmp(at, swap->from,
                      end - at < COMPARED_BYTES ? (size_t)(end - at) : COMPARED_BYTES) != 0)
            at++;
        first = at < first ? at : first;
    }
    return first;
}

size_t redact_apply(const swaps *list, struct http_span bytes, unsigned flags, struct buffer *out)
{
    autofree const char **matches = xcalloc(list->count + 1, sizeof(*matches));
    const char *at = bytes.at;
    const char *end = at + bytes.length;
    const char *stop = flags & REDACT_LAST ? end : first_partial(list, at, end);

    for (;;) {
        const struct swap *best = NULL;
        const char *first = stop;

        vec_each (swap, list) {
            size_t i = (size_t)(swap - list->items);

            if (!matches[i] || matches[i] < at)
                matches[i] = next_match(at, end, swap->from);
            if (matches[i] < first ||
                (best && matches[i] == first && strlen(swap->from) > strlen(best->from))) {
                first = matches[i];
                best = swap;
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

bool redact_resizes(const swaps *list)
{
    vec_each (swap, list)
        if (strlen(swap->from) != strlen(swap->to))
            return true;
    return false;
}

void redact_add(swaps *list, struct http_span from, struct http_span to, unsigned flags)
{
    autobuffer struct buffer fitted = {0};

    vec_each (swap, list)
        if (strlen(swap->from) == from.length && memcmp(swap->from, from.at, from.length) == 0)
            return;
    add_fitted(&fitted, to, flags & REDACT_KEEP_LENGTH ? from.length : to.length);
    to = buffer_span(&fitted);
    vec_push(list, (struct swap){xstrndup(from.at, from.length), xstrndup(to.at, to.length)});
}

/* The characters that depend on `string` alone, when `offset` bytes precede it. */
static struct http_span encode_at(size_t offset, const char *string, struct buffer *out)
{
    autobuffer struct buffer shifted = {0};
    size_t first = (offset * 8 + 5) / 6;

    buffer_add(&shifted, (struct http_span){"..", offset});
    buffer_add_string(&shifted, string);
    buffer_add_base64(out, buffer_span(&shifted));
    return (struct http_span){out->data + first, buffer_length(&shifted) * 8 / 6 - first};
}

static void add_backslashed(swaps *list, const char *value, const char *placeholder,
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

static void add_percent_encoded(swaps *list, const char *value, const char *placeholder)
{
    autobuffer struct buffer form = {0};

    for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
        char *room = buffer_room(&form, 4);

        form.end +=
            (size_t)snprintf(room, 4, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    }
    redact_add(list, buffer_span(&form), http_span_of(placeholder), REDACT_KEEP_LENGTH);
}

void redact_add_forms(swaps *list, const char *value, const char *placeholder)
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

void redact_wipe(swaps *list)
{
    vec_each (swap, list) {
        explicit_bzero(swap->from, strlen(swap->from));
        free(swap->from);
        free(swap->to);
    }
    free(list->items);
    *list = (swaps){0};
}
