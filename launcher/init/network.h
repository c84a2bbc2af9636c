/* SPDX-License-Identifier: MIT */
/*
 * The box's network namespace. It has only `lo`, and a local route for every address, so that a
 * listener there answers for any destination.
 */
#pragma once

#include "proto/gateway_proto.h"

enum {
    NETWORK_SOCKET_KINDS = GATEWAY_SOCKET_RAW_UDP6 + 1,
};

struct network {
    bool ipv6;
    /* By gateway_socket, ready for the gateway; -1 for GATEWAY_SOCKET_LISTENER, and for raw IPv6
       sockets without IPv6. The receiver owns them. */
    int sockets[NETWORK_SOCKET_KINDS];
};

/* Moves the caller to a new network namespace, and sets that up; or dies. */
struct network network_create(void);
/* A non-blocking socket that may be bound to any address of that namespace; or -1 with errno. */
int network_socket(int family, int type);
/* Makes a bound socket a listener for the gateway. False, with errno, on failure. */
bool network_listen(int fd);
