/* SPDX-License-Identifier: MIT */
#include "bpf/ring.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/*
 * The map is a page with our position, a page with the kernel's, and the records twice over, so
 * that one which wraps around can be read in one piece.
 */
bool ring_map(struct ring *ring, int map, size_t size)
{
    size_t page = page_size();
    void *ours = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

    if (ours == MAP_FAILED)
        return false;
    void *kernels = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, map, (off_t)page);
    if (kernels == MAP_FAILED) {
        munmap(ours, page);
        return false;
    }
    *ring = (struct ring){ours, kernels, (const char *)kernels + page, size};
    return true;
}

void ring_unmap(struct ring *ring)
{
    munmap(ring->consumed, page_size());
    munmap((void *)ring->produced, page_size() + 2 * ring->size);
    *ring = (struct ring){0};
}

bool ring_take(struct ring *ring, void *record, size_t size)
{
    while (*ring->consumed != __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
        const void *start = ring->records + *ring->consumed % ring->size;
        uint32_t header = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);
        size_t length = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

        if (header & BPF_RINGBUF_BUSY_BIT)
            return false;
        if (header == size)
            memcpy(record, (const char *)start + BPF_RINGBUF_HDR_SZ, size);
        /* Sequentially consistent, or the kernel could miss that we are idle and not wake us. */
        __atomic_add_fetch(ring->consumed, (BPF_RINGBUF_HDR_SZ + length + 7) & ~7UL,
                           __ATOMIC_SEQ_CST);
        if (header == size)
            return true;
    }
    return false;
}
