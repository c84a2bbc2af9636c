/* SPDX-License-Identifier: MIT */
/* Repeatable random input for property tests. AGENTJAIL_TEST_SEED picks another sequence. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "base/text.h"

#define PICK(array) ((array)[seeded_below(ARRAY_LEN(array))])

/* A number from 0 to limit - 1. Criterion gives each test a process, and so a new sequence. */
static inline unsigned seeded_below(size_t limit)
{
    static uint64_t state;

    if (state == 0) {
        const char *seed = getenv("AGENTJAIL_TEST_SEED");
        state = 1 + (seed ? strtoull(seed, NULL, 10) : 0);
    }
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((state >> 33) % limit);
}

/* Up to `most` of the pieces, in any order. The caller owns the result. */
static inline char *seeded_join(const char *const *pieces, size_t count, unsigned most)
{
    struct text text = {0};

    for (unsigned left = seeded_below(most + 1); left > 0; left--)
        text_add(&text, pieces[seeded_below(count)]);
    return text_take(&text);
}
