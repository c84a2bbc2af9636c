/* SPDX-License-Identifier: MIT */
/* Allocates small ids for objects in messages. Freed ids are reused first, so tables stay short. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* Empty when zeroed. */
struct ids {
    VEC(void *) owners;
    VEC(uint32_t) spare;
};

/* The result is less than the greatest number of ids that were ever in use together. */
uint32_t ids_take(struct ids *ids, void *owner);
void ids_release(struct ids *ids, uint32_t id);
/* NULL for an id that is not in use. */
void *ids_owner(const struct ids *ids, uint32_t id);
size_t ids_in_use(const struct ids *ids);

/* Fills `bytes` from the kernel's generator, or dies. */
void random_fill(void *bytes, size_t length);
