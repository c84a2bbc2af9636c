/*
 * What the gateway and the supervisor say to each other.
 *
 * The gateway parses; the supervisor decides. The gateway holds no policy: it asks about each name
 * and each destination, and the supervisor trusts none of its claims. Every message is one
 * fixed-size struct, with at most one descriptor.
 *
 * A connection goes:  CLASSIFY > ROUTE (the gateway may cache this until FORGET),  the check of
 * the first bytes,  DIAL > CONNECTED,  the relay,  CLOSED.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/address.h"
#include "base/hostname.h"

enum {
    WIRE_FD = 3, /* the descriptor on which a helper finds the supervisor */
    /* A connection's id is below this. The gateway picks it, and may use it again after a
       CONNECTED that was not WIRE_OK, or once it has sent CLOSED. */
    WIRE_MAX_CONNECTIONS = 16384,
    /* The most LOOKUP and CLASSIFY messages that may be unanswered at one time. */
    WIRE_MAX_QUESTIONS = 1024,
    WIRE_PROGRESS_MS = 250, /* how often a helper looks for progress once the box has ended */
};

enum wire_type {
    /* From the gateway. */
    WIRE_READY = 1, /* It is confined. Sent once, first. */
    WIRE_LOOKUP,    /* id, name. port: the query type. detail: 1 if it is no host name, escaped. */
    WIRE_CLASSIFY,  /* id, address, port: what the box dialled. A refusal is logged. */
    WIRE_DIAL,      /* id, address, port. detail: the wire_check that the first bytes passed. */
    WIRE_REFUSED,   /* address, port. detail: a wire_refusal. name: the name given, or empty. */
    WIRE_CLOSED,    /* id, bytes_out, bytes_in: once for each connection that got a socket.
                       status: WIRE_FAILED if some of what the box sent did not leave. */
    WIRE_CLAIM,     /* id, name, port or 0: the host that an unchecked connection names, or empty if
                       that is unreadable. The answer is CLEARED or CUT. */
    WIRE_LOST,      /* address, port: the box sent bytes and left, and the dial did not succeed. */
    WIRE_PROGRESS,  /* After FINISH: more bytes have left. */

    /* From the supervisor. */
    WIRE_SOCKET,    /* A non-blocking socket of the box's network. detail: a wire_socket. */
    WIRE_ANSWER,    /* To LOOKUP: id, status, address (IPv4). detail: 1 if its slot has IPv6. */
    WIRE_ROUTE,     /* To CLASSIFY: id, status, name (empty for an address). detail: wire_check. */
    WIRE_CONNECTED, /* To DIAL: id, status, and with WIRE_OK a connected non-blocking socket. */
    WIRE_CLEARED,   /* To CLAIM: id. */
    WIRE_FORGET,    /* The policy has changed: drop cached routes. */
    WIRE_CUT,       /* id: end this connection now. */
    WIRE_FINISH,    /* The box has ended: report what is waiting, deliver what the box had already
                       sent, close every connection, and exit with status 0. */
    WIRE_GIVE_UP,   /* After FINISH: deliver no more, report what is lost, and exit. */
    WIRE_TYPE_END,
};

enum wire_status {
    WIRE_OK,
    WIRE_DENIED, /* by policy */
    WIRE_FAILED, /* permitted, but it did not work */
};

/* What the gateway demands of a connection's bytes. */
enum wire_check {
    WIRE_CHECK_NONE, /* but the hosts that they name are reported with CLAIM */
    WIRE_CHECK_TLS,  /* a ClientHello whose SNI is the name */
    WIRE_CHECK_HTTP, /* HTTP/1 whose every Host is the name */
};

enum wire_refusal {
    WIRE_REFUSED_TCP,        /* a SYN to a port where nothing listens */
    WIRE_REFUSED_UDP,        /* a datagram */
    WIRE_REFUSED_NOT_TLS,    /* malformed, oversized or too slow, too */
    WIRE_REFUSED_WRONG_SNI,  /* or none */
    WIRE_REFUSED_NOT_HTTP,   /* malformed, oversized or ambiguous, too */
    WIRE_REFUSED_WRONG_HOST, /* or none */
    WIRE_REFUSED_TOO_MANY,   /* out of connection ids or descriptors */
    WIRE_REFUSAL_END,
};

/*
 * A socket bound to the unspecified address is AF_INET6 and dual-stack where the box has IPv6, and
 * AF_INET where it has not.
 */
enum wire_socket {
    WIRE_SOCKET_DNS_UDP,  /* port 53 of every address */
    WIRE_SOCKET_DNS_TCP,  /* likewise, listening */
    WIRE_SOCKET_LISTENER, /* for connections to relay */
    WIRE_SOCKET_RAW_TCP4, /* raw, and not yet filtered */
    WIRE_SOCKET_RAW_UDP4,
    WIRE_SOCKET_RAW_TCP6,
    WIRE_SOCKET_RAW_UDP6,
};

struct wire_message {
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
bool wire_is_valid(const struct wire_message *message);
