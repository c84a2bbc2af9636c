/*
 * Attempts that reach no listener, as the box's raw sockets see them: a SYN to a closed port, which
 * the kernel answers with RST+ACK and sequence number 0, and any datagram. Pure functions.
 */
#pragma once

#include "base/address.h"

enum {
    PACKET_SIZE = 80, /* enough for the longest IPv4 header and a TCP header */
};

/* What a raw socket receives. */
enum packet_kind {
    PACKET_TCP4,
    PACKET_UDP4,
    PACKET_TCP6,
    PACKET_UDP6,
};

/* Where the box tried to go. */
struct packet {
    bool udp;
    struct address address;
    uint16_t port;
};

/*
 * False unless the packet shows an attempt to leave the box, or to reach a closed port of
 * localhost. An IPv6 packet comes without its header, so its `source` and `destination` are given;
 * for IPv4 they are ignored.
 */
bool packet_parse(enum packet_kind kind, const void *packet, size_t length, struct address source,
                  struct address destination, struct packet *attempt);
