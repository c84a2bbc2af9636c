/* SPDX-License-Identifier: MIT */
/*
 * The socket filters of the box's network. They keep ordinary traffic away from the gateway's raw
 * sockets, and make a listener drop each SYN until the gateway sends it again with a mark. No
 * verdict and no parser relies on them.
 */
#pragma once

#include "base/address.h"
#include "base/wire.h"

enum {
    PACKET_SIZE = IPV4_LONGEST_HEADER + TCP_LONGEST_HEADER, /* what a raw socket gets of each */
    PACKET_MARK = 0x616a, /* in the urgent pointer, which a SYN does not use */
    PACKET_MAX_BYPASSES = 16,
};

/* A destination whose SYNs go straight to their listener, and to no raw socket. */
struct packet_bypass {
    struct address address; /* only its last four bytes are compared */
    uint16_t port;
};

enum packet_filter {
    PACKET_FILTER_LISTENER,
    PACKET_FILTER_TCP4, /* unmarked SYNs, and the resets of closed ports */
    PACKET_FILTER_TCP6,
    PACKET_FILTER_UDP4, /* datagrams that are neither DNS nor for the loopback */
    PACKET_FILTER_UDP6,
};

/*
 * Replaces the filter of `fd`. False, with errno, on failure. For a listener, recent kernels demand
 * CAP_NET_ADMIN over the box's network, which the supervisor has and the gateway has not.
 */
bool packet_filter_attach(int fd, enum packet_filter kind, const struct packet_bypass *bypasses,
                          size_t count);
