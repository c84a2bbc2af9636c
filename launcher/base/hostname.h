/* SPDX-License-Identifier: MIT */
/* Normalises host names to the form that rules, messages and the log use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    HOSTNAME_SIZE = 254, /* with the NUL */
};

/*
 * Lower-cases `length` bytes and drops a final dot. False unless they are labels of 1 to 63
 * letters, digits, hyphens and underscores that fit in `out`.
 */
bool hostname_normalize(const char *bytes, size_t length, char out[HOSTNAME_SIZE]);
