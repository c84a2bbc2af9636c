/*
 * What the inspector and the supervisor say to each other: datagrams of a fixed head and three
 * strings. As with the gateway, the inspector parses and the supervisor decides.
 *
 * A connection goes:  CONNECTION,  for each request REQUEST > VERDICT and, if it passed, RESPONSE,
 * and at last CLOSED. A set of secrets is a mask, with a bit for each one's id.
 */
#pragma once

#include "base/address.h"

enum {
    PARCEL_LIMIT = 32768,
    PARCEL_TEXTS = 3,
    PARCEL_SECRETS = 64,
    PARCEL_METHOD_LIMIT = 32,
    PARCEL_PATH_LIMIT = 8192,
};

enum parcel_type {
    /* From the supervisor. */
    PARCEL_START = 1,  /* Descriptors: trusted certificates as PEM; then, for Java, a truststore
                          and an empty file for its successor. Sent once. */
    PARCEL_SECRET,     /* id. texts: the placeholder, and the value or nothing. */
    PARCEL_CONNECTION, /* id, address, port, PARCEL_TLS. text: the name or nothing. Descriptors: the
                          client and the server. */
    PARCEL_VERDICT,    /* id. To pass: secrets to put in, guarded, PARCEL_RULED. To refuse: status,
                          and as text the explanation. */
    PARCEL_CUT,        /* id: end this connection now. */
    PARCEL_FINISH,     /* The box has ended: report progress from now on. */

    /* From the inspector. */
    PARCEL_READY,    /* text: the CA's certificate. Sent once, first. */
    PARCEL_REQUEST,  /* id, secrets, credentials, PARCEL_FOREIGN, PARCEL_AMBIGUOUS. texts: the
                        method, the normalised path and the loosened one. */
    PARCEL_RESPONSE, /* id, status; and a fault if the server's own response was withheld. */
    PARCEL_REFUSED,  /* id, fault, status or 0. texts: the method, the path and a detail, if known.
                      */
    PARCEL_CLOSED,   /* id, sent; and PARCEL_UNDELIVERED or PARCEL_NO_ROOM as the fault. */
    PARCEL_PROGRESS, /* After FINISH: more bytes have left. */
};

enum parcel_flag {
    PARCEL_TLS = 1 << 0,
    PARCEL_FOREIGN = 1 << 1,   /* it has a credential that is no placeholder */
    PARCEL_AMBIGUOUS = 1 << 2, /* a server might act on another method or path */
    PARCEL_RULED = 1 << 3, /* rules judged the path, so the server must get it as it was judged */
};

enum parcel_fault {
    PARCEL_NO_FAULT,
    PARCEL_MALFORMED,
    PARCEL_TOO_LONG,
    PARCEL_WRONG_HOST,
    PARCEL_NOT_HTTP1,
    PARCEL_DISTRUSTED,
    PARCEL_UNVERIFIED,
    PARCEL_NO_HANDSHAKE,
    PARCEL_NO_RESPONSE,
    PARCEL_BAD_RESPONSE,
    PARCEL_COMPRESSED,
    PARCEL_UNDELIVERED,
    PARCEL_NO_ROOM,
    PARCEL_FAULT_END,
};

struct parcel {
    uint64_t secrets;     /* those whose placeholders are in the request's head */
    uint64_t credentials; /* those of them that stand as its credentials */
    uint64_t guarded;     /* those that the response must be cleared of */
    uint64_t sent;        /* bytes that left for the server */
    struct address address;
    uint32_t id;
    uint32_t status;
    uint16_t port;
    uint16_t type;
    uint16_t flags;
    uint16_t fault;
    const char *texts[PARCEL_TEXTS]; /* NULL is sent as empty */
};

/* Returns the length. Texts that are too long are cut short. */
size_t parcel_encode(const struct parcel *parcel, char bytes[PARCEL_LIMIT]);
/* The texts point into `bytes`. False for what parcel_encode() could not have written. */
bool parcel_decode(const char *bytes, size_t length, struct parcel *parcel);
/* Why a request was refused, as the box and the log are told. */
const char *parcel_fault_text(enum parcel_fault fault);
