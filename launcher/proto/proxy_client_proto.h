/* SPDX-License-Identifier: MIT */
/*
 * What the supervisor and the proxy client say to each other, one struct to a datagram. The proxy
 * client stands between a connection and the user's proxy where their bytes differ: it speaks TLS
 * to an https:// proxy, and rewrites plain HTTP for a proxy that gives no tunnel.
 *
 * A connection goes:  OPEN > READY,  its bytes,  CLOSED.  CLOSED may come in place of READY.
 */
#pragma once

#include "base/address.h"
#include "base/hostname.h"

enum {
    PROXY_CLIENT_TEXT_SIZE = 3072,
};

enum proxy_client_type {
    /* From the supervisor. */
    PROXY_CLIENT_TRUST = 1, /* Descriptor: the trusted certificates as PEM. It precedes any TLS. */
    /* id, flags, proxy, server. text: Basic credentials, if any. Descriptors: client, proxy. */
    PROXY_CLIENT_OPEN,
    PROXY_CLIENT_CUT,    /* id: end this connection now. */
    PROXY_CLIENT_FINISH, /* The box has ended: report progress from now on. */

    /* From the proxy client. */
    PROXY_CLIENT_READY,       /* id: the proxy's certificate, if any, is verified. */
    PROXY_CLIENT_NEEDS_LOGIN, /* id: the proxy answered a request with 407. */
    PROXY_CLIENT_RESET,       /* id: the proxy has reset. The client's socket gets no end. */
    PROXY_CLIENT_CLOSED,      /* id, flags, sent. text: why it never got ready. */
    PROXY_CLIENT_PROGRESS,    /* After FINISH: more bytes were delivered. */
};

enum proxy_client_flag {
    /* In OPEN. */
    PROXY_CLIENT_TLS = 1 << 0,
    PROXY_CLIENT_REQUESTS = 1 << 1, /* there is no tunnel, so each request is rewritten */
    PROXY_CLIENT_GUESSED = 1 << 2,  /* it may not be HTTP, and then may wait for a greeting */
    /* In CLOSED. */
    PROXY_CLIENT_LOST = 1 << 3,       /* some of the client's bytes were not delivered */
    PROXY_CLIENT_NO_REQUEST = 1 << 4, /* with REQUESTS: none passed */
};

struct proxy_client_place {
    char name[HOSTNAME_SIZE]; /* empty for an address */
    uint16_t port;
    struct address address;
};

struct proxy_client_message {
    uint16_t type;
    uint16_t flags;
    uint32_t id;
    uint64_t sent; /* bytes that left for the proxy */
    struct proxy_client_place proxy;
    struct proxy_client_place server;
    char text[PROXY_CLIENT_TEXT_SIZE];
};
