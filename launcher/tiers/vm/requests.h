/* SPDX-License-Identifier: MIT */
/* All that a guest may ask of the host over its link. */
#pragma once

#include "proto/vm_proto.h"
#include "tiers/vm/link.h"

struct requests {
    struct vm_setup setup;
    int listeners;       /* the file that takes the guest's vm_ports */
    void (*alive)(void); /* called at each sign of life, once that has its answer */
};

/* Keeps the pointer. */
void requests_start(const struct requests *requests);
/* The `opened` and `noted` of the host's link_events. */
struct link_ends requests_opened(uint32_t purpose);
bool requests_noted(uint16_t kind, const void *bytes, size_t length);
