/* SPDX-License-Identifier: MIT */
#include "inspector/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/memory.h"

size_t buffer_length(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

struct http_span buffer_span(const struct buffer *buffer)
{
    return (struct http_span){buffer->data ? buffer->data + buffer->start : "",
                              buffer_length(buffer)};
}

char *buffer_room(struct buffer *buffer, size_t count)
{
    struct http_span held = buffer_span(buffer);

    if (buffer->data && buffer->capacity - buffer->end >= count)
        return buffer->data + buffer->end;
    /* A long queue that is moved for a little room would soon be moved again. */
    if (buffer->data && buffer->capacity - held.length >= count + held.length / 2) {
        memmove(buffer->data, held.at, held.length);
    } else {
        size_t capacity = 2 * held.length + count + 1;
        char *data = memcpy(xrealloc(NULL, capacity, 1), held.at, held.length);

        buffer_wipe(buffer);
        *buffer = (struct buffer){.data = data, .capacity = capacity};
    }
    buffer->start = 0;
    buffer->end = held.length;
    return buffer->data + buffer->end;
}

void buffer_add(struct buffer *buffer, struct http_span bytes)
{
    memcpy(buffer_room(buffer, bytes.length), bytes.at, bytes.length);
    buffer->end += bytes.length;
}

void buffer_add_string(struct buffer *buffer, const char *string)
{
    buffer_add(buffer, http_span_of(string));
}

void buffer_add_base64(struct buffer *buffer, struct http_span bytes)
{
    base64_encode(bytes.at, bytes.length, buffer_room(buffer, BASE64_LENGTH(bytes.length)));
    buffer->end += BASE64_LENGTH(bytes.length);
}

bool buffer_add_decoded(struct buffer *buffer, struct http_span text)
{
    size_t length;
    bool valid = base64_decode(text.at, text.length, buffer_room(buffer, text.length), &length);

    buffer->end += valid ? length : 0;
    return valid;
}

void buffer_drop(struct buffer *buffer, size_t count)
{
    buffer->start += count;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_wipe(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->end);
    buffer_free(buffer);
}
