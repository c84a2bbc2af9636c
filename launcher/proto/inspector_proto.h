/* SPDX-License-Identifier: MIT */
/*
 * What the inspector and the supervisor say to each other: datagrams of a fixed head and three
 * strings. As with the gateway, the inspector parses and the supervisor decides.
 *
 * A connection goes:  CONNECTION,  for each request REQUEST > VERDICT and, if it passed, RESPONSE,
 * and at last CLOSED. Each stream of HTTP/2 goes likewise, from its one REQUEST to its own CLOSED,
 * under an id from inspector_stream_id(). A set of secrets is a mask, with a bit for each one's id.
 */
#pragma once

#include "base/address.h"
#include "proto/inspector_filters.h"
#include "proto/msgq.h"

enum {
    INSPECTOR_LIMIT = MSGQ_MAX_DATAGRAM,
    INSPECTOR_TEXTS = 3,
    INSPECTOR_SECRETS = 64,
    INSPECTOR_METHOD_LIMIT = 32,
    INSPECTOR_PATH_LIMIT = 8192,
    INSPECTOR_STREAMS = 1024, /* of one connection, that are not yet CLOSED */
};

enum inspector_type {
    /* From the supervisor. */
    /*
     * It is sent once. Descriptors: the trusted certificates as PEM; then, for Java, a truststore
     * and an empty file for the extended copy.
     */
    INSPECTOR_START = 1,
    INSPECTOR_SECRET, /* id. texts: the placeholder, and the value or nothing. */
    /* id, address, port, INSPECTOR_TLS. text: the name, if any. Descriptors: client, server. */
    INSPECTOR_CONNECTION,
    /*
     * id. To allow: secrets to insert, guarded, INSPECTOR_RULED, and a filter with its argument as
     * the text. To refuse: status, and a text.
     */
    INSPECTOR_VERDICT,
    INSPECTOR_CUT,    /* id: end this connection now. */
    INSPECTOR_FINISH, /* The box has ended: report progress from now on. */

    /* From either, between the two sides of a request's filter: id, and what that filter likes. */
    INSPECTOR_NOTE,
    /*
     * From either: id. The server's bytes end in a reset, which a Unix socket cannot carry: that
     * from the proxy client to the inspector, or that from the inspector to the gateway.
     */
    INSPECTOR_RESET,

    /* From the inspector. */
    INSPECTOR_READY, /* text: the CA's certificate. It is sent once, first. */
    /*
     * id, secrets, credentials, issuers, INSPECTOR_FOREIGN, INSPECTOR_AMBIGUOUS. texts: the method,
     * the normalised path and the loosened path.
     */
    INSPECTOR_REQUEST,
    INSPECTOR_RESPONSE, /* id, status; and a fault if the server's own response was withheld. */
    INSPECTOR_REFUSED,  /* id, fault, status or 0. texts, if known: method, path, detail. */
    INSPECTOR_CLOSED,   /* id, sent; and INSPECTOR_UNDELIVERED or INSPECTOR_NO_ROOM as the fault. */
    INSPECTOR_PROGRESS, /* After FINISH: more bytes were delivered. */
};

enum inspector_flag {
    INSPECTOR_TLS = 1 << 0,
    INSPECTOR_FOREIGN = 1 << 1,     /* it has a credential that is no placeholder */
    INSPECTOR_AMBIGUOUS = 1 << 2,   /* a server might act on another method or path */
    INSPECTOR_RULED = 1 << 3,       /* the server must get the path as the rules saw it */
    INSPECTOR_NO_PASSWORD = 1 << 4, /* it has Basic credentials that are only a user's name */
};

enum inspector_fault {
    INSPECTOR_NO_FAULT,
    INSPECTOR_MALFORMED,
    INSPECTOR_TOO_LONG,
    INSPECTOR_WRONG_HOST,
    INSPECTOR_NOT_HTTP,
    INSPECTOR_DISTRUSTED,
    INSPECTOR_UNVERIFIED,
    INSPECTOR_NO_HANDSHAKE,
    INSPECTOR_NO_RESPONSE,
    INSPECTOR_BAD_RESPONSE,
    INSPECTOR_COMPRESSED,
    INSPECTOR_UNDELIVERED,
    INSPECTOR_NO_ROOM,
    INSPECTOR_FILTERED, /* the detail says why */
    INSPECTOR_FAULT_END,
};

struct inspector_message {
    uint64_t secrets;     /* those whose placeholders are in the request's head */
    uint64_t credentials; /* those of them that stand as its credentials */
    uint64_t issuers;     /* those for which a host has issued all of its other credentials */
    uint64_t guarded;     /* those to redact from the response */
    uint64_t sent;        /* bytes that left for the server */
    uint64_t id;
    struct address address;
    uint32_t status;
    uint16_t port;
    uint16_t type;
    uint16_t flags;
    uint16_t fault;
    uint32_t filter;
    const char *texts[INSPECTOR_TEXTS]; /* NULL is sent as empty */
};

/* A connection never uses a stream's number twice, so a late message finds no other request. */
uint64_t inspector_stream_id(uint64_t connection, uint32_t stream);
uint32_t inspector_connection_of(uint64_t id);

/* Returns the length. Texts that are too long are cut short. */
size_t inspector_encode(const struct inspector_message *message, char bytes[INSPECTOR_LIMIT]);
/* Encodes the message, queues it with msgq_send(), and leaves no other copy. */
void inspector_send(struct msgq *queue, const struct inspector_message *message,
                    struct fdpass_fds *fds);
/* The texts point into `bytes`. False for what inspector_encode() could not have written. */
bool inspector_decode(const char *bytes, size_t length, struct inspector_message *message);
/* Why a request was refused, as the box and the log are told. */
const char *inspector_fault_text(enum inspector_fault fault);
