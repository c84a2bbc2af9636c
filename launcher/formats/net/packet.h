/* SPDX-License-Identifier: MIT */
/*
 * Attempts that reach no listener, as the box's raw sockets see them: a SYN to a closed port, which
 * the kernel answers with RST+ACK and sequence number 0, and any datagram. Also the SYNs that wait
 * for their server, and the two answers to one. Pure functions.
 */
#pragma once

#include "base/packet_filter.h"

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

/* A SYN, or a segment that answers one: a TCP header with no data. */
struct packet_syn {
    struct address source;
    struct address destination;
    uint16_t source_port;
    uint16_t port;
    size_t length;
    uint8_t header[TCP_LONGEST_HEADER];
};

/* False unless the packet is a SYN that is not marked. The arguments are as for packet_parse(). */
bool packet_parse_syn(enum packet_kind kind, const void *packet, size_t length,
                      struct address source, struct address destination, struct packet_syn *syn);
/* The same SYN, such that a listener's filter passes it. */
struct packet_syn packet_marked(const struct packet_syn *syn);
/* The reply of a closed port. packet_parse() does not take it for one. */
struct packet_syn packet_reset(const struct packet_syn *syn);
