/* SPDX-License-Identifier: MIT */
/*
 * The layout of the hook's maps, shared by the kernel's side and ours.
 *
 * A verdict takes two lookups: `networks` gives the number of a port set, and `ports` holds each
 * set's ranges as prefixes. So any set is exact, many names share one, and a network changes its
 * set in one step.
 */
#pragma once

#include <linux/types.h>

enum {
    /* Entries are allocated as they are added. Names alone may take half of the networks. */
    MAP_MAX_NETWORKS = 1 << 18,
    MAP_MAX_PORT_PREFIXES = 1 << 18,
    MAP_RING_BYTES = 1 << 17,
    MAP_SET_BITS = 32,
    MAP_PORT_BITS = 16,
};

/* As struct address: IPv4 is ::ffff:a.b.c.d. */
struct map_address {
    __be32 words[4];
};

struct map_network_key {
    __u32 prefix;
    struct map_address address;
};

struct map_port_key {
    __u32 prefix; /* at least MAP_SET_BITS */
    __u32 set;
    __be16 port;
    __u16 unused;
};

/* The one element of `state`. */
struct map_state {
    __u64 netns_cookie;
    __u64 lost; /* refusals that found the ring full */
    struct map_address box_v4;
    struct map_address box_v6;
};

/* A record in the ring `refusals`. */
struct map_refusal {
    struct map_address address;
    __u32 pid;
    __be16 port;
    __u16 udp;
    char comm[16];
};
