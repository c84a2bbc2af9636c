/* SPDX-License-Identifier: MIT */
/*
 * What the gateway and the supervisor say to each other.
 *
 * The gateway parses; the supervisor decides. The gateway holds no policy: it asks about each name
 * and each destination, and the supervisor trusts none of its claims. Every message is one
 * fixed-size struct, with at most one descriptor.
 *
 * A connection goes:  PROBE > PROBED while its SYN waits,  CLASSIFY > ROUTE (the gateway may cache
 * this until FORGET),  the check of the first bytes,  DIAL > CONNECTED,  the relay,  CLOSED.
 * A PROBE connects to the server, and the next DIAL gets that socket; a DIAL also works without.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/address.h"
#include "base/hostname.h"

enum {
    /* A connection's id is below this. The gateway picks it, and may use it again after a
       CONNECTED that was not GATEWAY_OK, or once it has sent CLOSED. */
    GATEWAY_MAX_CONNECTIONS = 16384,
    /* The most LOOKUP, PROBE and CLASSIFY messages that may be unanswered at one time. */
    GATEWAY_MAX_QUESTIONS = 1024,
    GATEWAY_PROGRESS_MS = 250, /* how often a helper looks for progress once the box has ended */
};

enum gateway_type {
    /* From the gateway. */
    GATEWAY_READY = 1, /* The gateway is confined. It sends this once, first. */
    /* id, name. port: the query type. detail: 1 if the name is escaped, being no host name. */
    GATEWAY_LOOKUP,
    GATEWAY_CLASSIFY, /* id, address, port: what the box dialled. A refusal is logged. */
    GATEWAY_DIAL,     /* id, address, port. detail: the gateway_check that the bytes passed. */
    GATEWAY_REFUSED,  /* address, port. detail: a gateway_refusal. name: the one given, if any. */
    /*
     * id, bytes_out, bytes_in. It is sent once for each connection that got a socket. The status is
     * GATEWAY_FAILED if some of the box's bytes were not delivered. detail: 1 if it was unchecked,
     * and its bytes never named the host that was dialled.
     */
    GATEWAY_CLOSED,
    /*
     * id, name, port or 0: the host that an unchecked connection names, or an empty name if that is
     * unreadable. The answer is HOST_ALLOWED or CUT.
     */
    GATEWAY_HOST_FOUND,
    GATEWAY_LOST,     /* address, port: the box sent bytes and left, and the dial failed. */
    GATEWAY_PROGRESS, /* After FINISH: more bytes were delivered. */
    GATEWAY_PROBE,    /* id, address, port: where a SYN goes. A refusal is logged. */
    GATEWAY_UNUSED,   /* address, port: a client has gone, and there was no DIAL for it. */

    /* From the supervisor. */
    GATEWAY_SOCKET, /* A non-blocking socket of the box's network. detail: a gateway_socket. */
    GATEWAY_ANSWER, /* To LOOKUP: id, status, IPv4 address. detail: 1 if its slot has IPv6. */
    /*
     * To a LOOKUP of SRV or TXT records, in place of ANSWER: id, status. If there are any, a file
     * with the reply of the host's resolver. GATEWAY_DENIED means that the name does not exist.
     */
    GATEWAY_RECORDS,
    GATEWAY_ROUTE,        /* To CLASSIFY: id, status, name if any. detail: a gateway_check. */
    GATEWAY_CONNECTED,    /* To DIAL: id, status. With GATEWAY_OK, a non-blocking socket. */
    GATEWAY_PROBED,       /* To PROBE: id. detail: a gateway_port. */
    GATEWAY_HOST_ALLOWED, /* To HOST_FOUND: id. */
    GATEWAY_FORGET,       /* The policy has changed: drop the cache. */
    GATEWAY_CUT,          /* id: end this connection now. */
    /* id: the server's bytes end in a reset, which its socket, a Unix one, cannot carry. */
    GATEWAY_SERVER_RESET,
    /* The box has ended: deliver what it had sent, close every connection, and exit with 0. */
    GATEWAY_FINISH,
    GATEWAY_GIVE_UP, /* After FINISH: deliver no more, report what is lost, and exit. */
    GATEWAY_TYPE_END,
};

enum gateway_status {
    GATEWAY_OK,
    GATEWAY_DENIED,   /* by policy */
    GATEWAY_WITHHELD, /* a lookup is denied, and the client must not hear "no such name" */
    GATEWAY_FAILED,   /* permitted, but it did not work */
};

enum gateway_port {
    GATEWAY_PORT_OPEN, /* or that cannot be known yet */
    GATEWAY_PORT_CLOSED,
    GATEWAY_PORT_NOT_OURS, /* the gateway has no listener there, so the SYN was not dropped */
};

/* What the gateway demands of a connection's bytes. */
enum gateway_check {
    GATEWAY_CHECK_NONE, /* but the hosts that they name are reported with HOST_FOUND */
    GATEWAY_CHECK_TLS,  /* a ClientHello whose SNI is the name */
    GATEWAY_CHECK_HTTP, /* HTTP/1 whose every Host is the name */
};

enum gateway_refusal {
    GATEWAY_REFUSED_TCP,        /* a SYN to a port where nothing listens */
    GATEWAY_REFUSED_UDP,        /* a datagram */
    GATEWAY_REFUSED_NOT_TLS,    /* malformed, oversized or too slow, too */
    GATEWAY_REFUSED_WRONG_SNI,  /* or none */
    GATEWAY_REFUSED_NOT_HTTP,   /* malformed, oversized or ambiguous, too */
    GATEWAY_REFUSED_WRONG_HOST, /* or none */
    GATEWAY_REFUSED_TOO_MANY,   /* out of connection ids or descriptors */
    GATEWAY_REFUSAL_END,
};

/*
 * A socket bound to the unspecified address is AF_INET6 and dual-stack where the box has IPv6, and
 * AF_INET where it has not.
 */
enum gateway_socket {
    GATEWAY_SOCKET_DNS_UDP,  /* port 53 of every address */
    GATEWAY_SOCKET_DNS_TCP,  /* likewise, listening */
    GATEWAY_SOCKET_LISTENER, /* for connections to relay */
    GATEWAY_SOCKET_RAW_TCP4, /* raw; see packet_filter.h */
    GATEWAY_SOCKET_RAW_UDP4,
    GATEWAY_SOCKET_RAW_TCP6,
    GATEWAY_SOCKET_RAW_UDP6,
};

struct gateway_message {
    uint8_t type;
    uint8_t status;
    uint16_t detail;
    uint32_t id;
    uint64_t bytes_out; /* from the box to the server */
    uint64_t bytes_in;
    struct address address;
    uint16_t port;
    char name[HOSTNAME_SIZE];
};

/* Whether the type and status are known, and `name` is terminated printable ASCII. */
bool gateway_is_valid(const struct gateway_message *message);
