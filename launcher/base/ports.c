/* SPDX-License-Identifier: MIT */
#include "base/ports.h"

#include <stdlib.h>

void ports_add(ports *set, struct port_range range)
{
    ports result = {0};
    bool placed = false;

    vec_each (old, set) {
        if (old->last + 1 < range.first) {
            vec_push(&result, *old);
        } else if (old->first > range.last + 1) {
            if (!placed)
                vec_push(&result, range);
            placed = true;
            vec_push(&result, *old);
        } else {
            range.first = old->first < range.first ? old->first : range.first;
            range.last = old->last > range.last ? old->last : range.last;
        }
    }
    if (!placed)
        vec_push(&result, range);
    free(set->items);
    *set = result;
}

void ports_remove(ports *set, struct port_range range)
{
    ports result = {0};

    vec_each (old, set) {
        if (old->last < range.first || old->first > range.last) {
            vec_push(&result, *old);
            continue;
        }
        if (old->first < range.first)
            vec_push(&result, (struct port_range){old->first, (uint16_t)(range.first - 1)});
        if (old->last > range.last)
            vec_push(&result, (struct port_range){(uint16_t)(range.last + 1), old->last});
    }
    free(set->items);
    *set = result;
}

bool ports_contain(const ports *set, uint16_t port)
{
    vec_each (range, set)
        if (port >= range->first && port <= range->last)
            return true;
    return false;
}

void ports_free(ports *set)
{
    release_memory(&set->items);
    set->count = 0;
}
