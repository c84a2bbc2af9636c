/* SPDX-License-Identifier: MIT */
/* FNV-1a with 64 bits. Stored files hold its results, and it resists no attacker. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

/* Continues `hash`, which is HASH_START at first, over more bytes. */
static inline uint64_t hash_fnv1a(uint64_t hash, const void *bytes, size_t length)
{
    for (const uint8_t *at = bytes; length > 0; length--)
        hash = (hash ^ *at++) * HASH_PRIME;
    return hash;
}
