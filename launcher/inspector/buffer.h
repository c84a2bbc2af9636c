/* SPDX-License-Identifier: MIT */
/* A queue of bytes that may be secret: growing leaves no copy of them behind. */
#pragma once

#include "formats/net/http.h"

/* Empty when zeroed. */
struct buffer {
    char *data;
    size_t start;
    size_t end;
    size_t capacity;
};

#define autobuffer __attribute__((cleanup(buffer_wipe)))

size_t buffer_length(const struct buffer *buffer);
/* Valid until the next addition. */
struct http_span buffer_span(const struct buffer *buffer);

/* Where `count` more bytes can be written. The caller then adds to `end` what it wrote. */
char *buffer_room(struct buffer *buffer, size_t count);
void buffer_add(struct buffer *buffer, struct http_span bytes);
void buffer_add_string(struct buffer *buffer, const char *string);
void buffer_add_base64(struct buffer *buffer, struct http_span bytes);
/* Decodes Base64, in which white space is ignored. If it is malformed, nothing is added. */
bool buffer_add_decoded(struct buffer *buffer, struct http_span text);
void buffer_drop(struct buffer *buffer, size_t count);

/* Each frees the memory and leaves the buffer empty; the second overwrites the contents first. */
void buffer_free(struct buffer *buffer);
void buffer_wipe(struct buffer *buffer);
