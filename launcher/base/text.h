/* SPDX-License-Identifier: MIT */
/* A growable string, escaping for terminals and JSON, and small string helpers. */
#pragma once

#include <stdarg.h>
#include <stdint.h>

#include "base/memory.h"

/* The bytes of a variable's name, for strspn(). */
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* Empty when zeroed. After any addition, `data` is NUL-terminated. */
struct text {
    char *data;
    size_t length;
    size_t capacity;
};

#define autotext __attribute__((cleanup(text_free)))

/* It wipes the bytes first, so a text may hold a secret. */
void text_free(struct text *text);
void text_clear(struct text *text);
/* The contents, never NULL. text_take() hands them to the caller and empties `text`. */
const char *text_string(const struct text *text);
char *text_take(struct text *text);

/* Makes room for `extra` more bytes and a NUL. */
void text_reserve(struct text *text, size_t extra);
void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const void *bytes, size_t length);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(struct text *text, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Adds `string` with invalid UTF-8, and invisible or steering characters, as \xNN. */
void text_add_escaped(struct text *text, const char *string);
/* Adds `string` as a JSON string that is valid and safe to print, or null for NULL. */
void text_add_json(struct text *text, const char *string);
/* Adds `string` as one shell word, quoted only if it needs to be. */
void text_add_shell(struct text *text, const char *string);

/* An escaped copy that the caller owns. Use it for every name that a box could have chosen. */
char *string_escaped(const char *string);
bool string_equal(const char *a, const char *b);
bool string_ends_with(const char *string, const char *suffix);
/* What follows `prefix`, or NULL if `string` does not start with it. */
const char *string_after(const char *string, const char *prefix);
/* Strips white space from both ends, in place. */
char *string_trim(char *string);
/* Lower-cases it in place. */
void string_lower(char *string);
/* Copies with truncation; false if it did not fit. */
bool string_copy(char *destination, size_t size, const char *source);
/* Parses plain decimal digits whose value is at most `limit`. */
bool string_to_number(const char *string, uint64_t limit, uint64_t *number);
