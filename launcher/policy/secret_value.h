/* SPDX-License-Identifier: MIT */
/* The real values of secrets, and the placeholders that stand for them. */
#pragma once

#include "base/report.h"

enum {
    SECRET_VALUE_LIMIT = 8000,
    SECRET_VALUE_ROOM = SECRET_VALUE_LIMIT + 64, /* for one as it is read, with blanks around it */
    /* A shorter value can occur by chance, so only replies are searched for it. */
    SECRET_VALUE_DISTINCT = 8,
};

/* Overwrites a string, frees it and empties the pointer. */
void secret_value_wipe(char **value);
#define autowiped __attribute__((cleanup(secret_value_wipe)))
/* A lasting copy, in memory that no forked process and no core dump has. */
const char *secret_value_keep(const char *value);

/* Whether `length` bytes can be a value. `error` continues "the value ...", and never shows it. */
bool secret_value_check(const char *value, size_t length, struct error *error);
/* The same for the output of a file or a command. It trims blanks and line ends in place. */
bool secret_value_tidy(char *bytes, size_t length, struct error *error);

/*
 * A random string with the value's length, alphabet and public prefix, such as "ghp_". A short
 * value gets a longer one. It needs no quoting in a URL, a header or a shell. The caller owns it.
 */
char *secret_value_placeholder(const char *value);
/* Whether a placeholder has the length and the prefix that a new one for `value` would have. */
bool secret_value_fits(const char *value, const char *placeholder);
/* A copy of `text` with the placeholder wherever the value was, or NULL if it was nowhere. */
char *secret_value_replace(const char *text, const char *value, const char *placeholder);

/* Base64 without OpenSSL. The caller owns each result. Decoding skips other characters. */
char *secret_value_to_base64(const char *bytes, size_t length);
char *secret_value_from_base64(const char *encoded);
