/*
 * Attempts that reach no listener, as the box's raw sockets see them: a SYN to a closed port, which
 * the kernel answers with RST+ACK and sequence number 0, and any datagram. Pure functions.
 */
#pragma once

#include <linux/filter.h>

#include "proto/gateway_proto.h"

enum {
    PACKET_SIZE = 80, /* enough for the longest IPv4 header and a TCP header */
};

struct packet {
    enum gateway_refusal refusal;
    struct address address;
    uint16_t port;
};

/* A socket filter that keeps ordinary traffic in the kernel. packet_parse() does not rely on it. */
struct sock_fprog packet_filter(enum gateway_socket kind);

/*
 * False unless the packet shows an attempt to leave the box. An IPv6 packet comes without its
 * header, so its `source` and `destination` are given; for IPv4 they are ignored.
 */
bool packet_parse(enum gateway_socket kind, const void *packet, size_t length,
                  struct address source, struct address destination, struct packet *probe);
