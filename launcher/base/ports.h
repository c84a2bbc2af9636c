/* SPDX-License-Identifier: MIT */
/* Sets of TCP ports. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct port_range {
    uint16_t first;
    uint16_t last;
};

/* Sorted ranges that neither touch nor overlap. Empty when zeroed; the holder frees `items`. */
typedef VEC(struct port_range) ports;

void ports_add(ports *set, struct port_range range);
void ports_remove(ports *set, struct port_range range);
bool ports_contain(const ports *set, uint16_t port);
void ports_free(ports *set);
