/* SPDX-License-Identifier: MIT */
/*
 * The bounded byte reader behind every binary parser. Reading past the end yields zeros and sets
 * `failed`, which sticks, so a parser may read a whole structure and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

struct reader reader_over(const void *bytes, size_t length);
/* The next `length` bytes, or NULL. */
const uint8_t *reader_take(struct reader *reader, size_t length);
/* A big-endian number of one to four bytes. */
uint32_t reader_number(struct reader *reader, size_t width);
/* A reader over a block that is preceded by its big-endian length, `width` bytes wide. */
struct reader reader_block(struct reader *reader, size_t width);
