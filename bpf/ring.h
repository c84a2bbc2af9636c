/* SPDX-License-Identifier: MIT */
/* Reads a BPF ring buffer through its mapping, which takes neither libbpf nor any privilege. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ring {
    unsigned long *consumed;
    const unsigned long *produced;
    const char *records;
    size_t size;
};

/* `size` is the map's. False, with errno, on failure. */
bool ring_map(struct ring *ring, int map, size_t size);
void ring_unmap(struct ring *ring);
/* Takes the next record, if one is complete. Any of a length other than `size` is skipped. */
bool ring_take(struct ring *ring, void *record, size_t size);
