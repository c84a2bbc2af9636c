/* SPDX-License-Identifier: MIT */
/*
 * Reads the sockets on which connections and datagrams arrive from the box. Each socket gets a
 * bounded share of a turn, and is paused while the supervisor or the kernel cannot keep up.
 */
#pragma once

#include "base/loop.h"
#include "proto/gateway_proto.h"

enum acceptor_result {
    ACCEPTOR_TOOK,
    ACCEPTOR_EMPTY,
    ACCEPTOR_LATER, /* there may be more, and no room for it now */
};

struct acceptor {
    struct watch watch;
    enum gateway_socket kind;
    enum acceptor_result (*take)(struct acceptor *acceptor);
    struct acceptor *next_paused;
};

struct acceptor_client {
    int fd; /* non-blocking; or -1 if there was none, or no room for it */
    struct address address;
    uint16_t port;
};

struct acceptor_datagram {
    size_t length;
    union socket_address source;
    struct address destination;
};

/* Sets aside the descriptor that acceptor_accept() needs when all others are in use, or dies. */
void acceptor_init(void);
/* Calls `take` whenever `fd` is readable, for as long as the process lives; or dies. */
void acceptor_add(int fd, enum gateway_socket kind,
                  enum acceptor_result (*take)(struct acceptor *acceptor));
/* Whether any socket has had work since the last call, or is still paused. */
bool acceptor_was_active(void);
bool acceptor_is_paused(void);

/* Accepts a client and returns what it dialled. Without room, the client is reset and logged. */
enum acceptor_result acceptor_accept(struct acceptor *acceptor, bool has_room,
                                     struct acceptor_client *client);

/* `length` is that of the whole datagram, even if it did not fit. */
enum acceptor_result acceptor_receive(struct acceptor *acceptor, void *bytes, size_t size,
                                      struct acceptor_datagram *datagram);
/* Answers a datagram from the address that it went to, if the socket has room. */
void acceptor_reply(struct acceptor *acceptor, const struct acceptor_datagram *datagram,
                    const void *bytes, size_t length);
