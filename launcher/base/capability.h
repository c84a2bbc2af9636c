/* SPDX-License-Identifier: MIT */
/* This thread's capabilities. libcap does the same, but loading it slows every process's start. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY(name) ((uint64_t)1 << (name))

/* Each set is a sum of CAPABILITY() bits. */
struct capabilities {
    uint64_t effective;
    uint64_t permitted;
    uint64_t inheritable;
};

/* Each of these returns false and sets errno on failure. */
bool capability_get(struct capabilities *held);
bool capability_set(struct capabilities wanted);
/* Empties the bounding set, which takes CAP_SETPCAP. */
bool capability_drop_bounds(void);
