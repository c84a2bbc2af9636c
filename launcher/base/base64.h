/* SPDX-License-Identifier: MIT */
/* Base64 with the standard alphabet. The caller supplies the memory, since it may hold a secret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define BASE64_LENGTH(length) (((length) + 2) / 3 * 4)

/* Writes BASE64_LENGTH(length) characters, and no NUL. */
void base64_encode(const void *bytes, size_t length, char *out);
/*
 * Decodes every digit, skips all else, and sets `decoded` to the number of bytes, which is at most
 * `length`. Returns whether the text was well formed: padded, and with nothing but white space
 * added.
 */
bool base64_decode(const char *text, size_t length, char *out, size_t *decoded);
