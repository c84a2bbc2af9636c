/* Replacing strings in a stream of bytes that comes in pieces. Pure functions. */
#pragma once

#include "base/memory.h"
#include "inspector/buffer.h"

/* Neither string is empty. */
struct swap {
    char *from;
    char *to;
};

typedef VEC(struct swap) swaps;

enum redact_flag {
    REDACT_LAST = 1 << 0,        /* no more bytes follow */
    REDACT_KEEP_LENGTH = 1 << 1, /* each replacement is cut, or repeated, to what it replaces */
};

/*
 * Adds `bytes` to `out` with every `from` replaced, and returns how many it took. What is left
 * could be the beginning of a `from`: offer it again with what follows.
 */
size_t redact_apply(const swaps *list, struct http_span bytes, unsigned flags, struct buffer *out);
/* Whether any replacement changes the length. */
bool redact_resizes(const swaps *list);

/* Adds copies of the two. */
void redact_add(swaps *list, struct http_span from, struct http_span to, unsigned flags);
/* Adds the ways in which a server may repeat `value`: as it is, in JSON, in a URL, in Base64. */
void redact_add_forms(swaps *list, const char *value, const char *placeholder);
/* Wipes and frees what was added. */
void redact_wipe(swaps *list);
