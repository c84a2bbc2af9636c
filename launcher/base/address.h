/* SPDX-License-Identifier: MIT */
/* IP addresses of both families in one form, their classes, and the box's own addresses. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* IPv4 is held as ::ffff:a.b.c.d, so its prefix lengths start at ADDRESS_V4_PREFIX. */
struct address {
    uint8_t bytes[16];
};

enum {
    ADDRESS_V4_PREFIX = 96,
    ADDRESS_BITS = 128,
    /* Names get the addresses 28.0.0.0/16 and 3a61:6a00::/112: unrouted, yet not reserved. */
    ADDRESS_NAME_PREFIX = 112,
    /* Slot 0 is unused, slot 1 is the box itself, and names take the slots from here up. */
    ADDRESS_SLOT_BOX = 1,
    ADDRESS_SLOT_FIRST_NAME = 2,
    ADDRESS_SLOTS = 65535,
};

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL, /* with the cloud metadata addresses that lie outside it */
    ADDRESS_UNROUTABLE, /* unspecified, multicast, broadcast, reserved */
    ADDRESS_IN_BOX,     /* a slot: it means something only inside a box */
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address address_from_v4(const void *four_bytes);
bool address_is_v4(struct address address);
bool address_equal(struct address a, struct address b);
bool address_parse(const char *text, struct address *address);
struct address_text address_format(struct address address);

/* `address` with all but its first `prefix` bits cleared. */
struct address address_masked(struct address address, unsigned prefix);
bool address_within(struct address address, struct address network, unsigned prefix);

/* The IPv4 address inside a NAT64, 6to4, Teredo or compatible address; otherwise `address`. */
struct address address_unwrapped(struct address address);
/* The class of the unwrapped address. */
enum address_class address_classify(struct address address);

/*
 * A fence is a network that a rule for a wider range does not cover: IPv4 as a whole, the IPv6
 * ranges that embed IPv4, the slots, and every range that is neither public nor private. Returns
 * false once `index` is past the last.
 */
bool address_fence(size_t index, struct address *network, unsigned *prefix);

struct address address_of_slot(unsigned slot, int family);
/* The slot that `address` stands for, or -1. */
int address_slot(struct address address);

/* An IPv4 address gives an AF_INET socket address. Returns its length. */
socklen_t address_to_socket(struct address address, uint16_t port, union socket_address *out);
/* False for a family other than AF_INET and AF_INET6. `port` may be NULL. */
bool address_from_socket(const struct sockaddr *socket, struct address *address, uint16_t *port);
