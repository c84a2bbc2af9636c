/* SPDX-License-Identifier: MIT */
/* Replaces strings in a stream that arrives in chunks. Pure functions. */
#pragma once

#include "base/memory.h"
#include "inspector/buffer.h"

/* Neither string is empty. */
struct replacement {
    char *from;
    char *to;
};

typedef VEC(struct replacement) replacements;

enum redact_flag {
    REDACT_LAST = 1 << 0,        /* no more bytes follow */
    REDACT_KEEP_LENGTH = 1 << 1, /* each replacement is cut, or repeated, to what it replaces */
};

/*
 * Adds `bytes` to `out` with every `from` replaced, and returns how many it took. What is left
 * could be the beginning of a `from`: offer it again with what follows.
 */
size_t redact_apply(const replacements *list, struct http_span bytes, unsigned flags,
                    struct buffer *out);
/* Whether any replacement changes the length. */
bool redact_resizes(const replacements *list);

/* Adds a replacement with copies of `from` and `to`, unless `from` is already listed. */
void redact_add(replacements *list, struct http_span from, struct http_span to, unsigned flags);
/*
 * Adds a replacement for each encoding in which a server may echo `value`: plain, JSON, URL and
 * Base64.
 */
void redact_add_forms(replacements *list, const char *value, const char *placeholder);
/* Wipes and frees what was added. */
void redact_wipe(replacements *list);
