/* SPDX-License-Identifier: MIT */
/* The TCP loopback of either side of a virtual machine's link. */
#pragma once

#include "proto/vm_proto.h"

/* A non-blocking socket that is connected to `port`, by IPv4 or else IPv6; or -1. */
int loopback_connect(uint16_t port);
/* Sends a VM_PORTS note if this side's listeners have changed since the last. */
void loopback_announce(void);

static inline bool loopback_has(const struct vm_ports *set, unsigned port)
{
    return set->bits[port / 8] >> port % 8 & 1;
}
