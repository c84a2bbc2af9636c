/*
 * The sockets through which new work comes from the box. Each is served a little at a time, and
 * rests while the supervisor or the kernel cannot keep up.
 */
#pragma once

#include "base/loop.h"
#include "proto/gateway_proto.h"

enum intake_result {
    INTAKE_TOOK,
    INTAKE_EMPTY,
    INTAKE_LATER, /* there may be more, and no room for it now */
};

struct intake {
    struct watch watch;
    enum wire_socket kind;
    enum intake_result (*take)(struct intake *intake);
    struct intake *next_resting;
};

struct intake_client {
    int fd; /* non-blocking; or -1 if there was none, or no room for it */
    struct address address;
    uint16_t port;
};

struct intake_datagram {
    size_t length;
    union socket_address source;
    struct address destination;
};

/* Sets aside the descriptor that intake_accept() needs when all others are in use, or dies. */
void intake_init(void);
/* Calls `take` whenever `fd` is readable, for as long as the process lives; or dies. */
void intake_add(int fd, enum wire_socket kind, enum intake_result (*take)(struct intake *intake));
/* Whether any socket has had work since the last call, or still rests. */
bool intake_was_active(void);
bool intake_is_resting(void);

/* Accepts a client and tells what it dialled. One that there is no room for is reset and logged. */
enum intake_result intake_accept(struct intake *intake, bool has_room,
                                 struct intake_client *client);

/* Makes a datagram socket tell destinations, and lets it answer from them; or dies. */
void intake_want_destinations(int fd);
/* `length` is that of the whole datagram, even if it did not fit. */
enum intake_result intake_receive(struct intake *intake, void *bytes, size_t size,
                                  struct intake_datagram *datagram);
/* Answers a datagram from the address that it went to, if the socket has room. */
void intake_reply(struct intake *intake, const struct intake_datagram *datagram, const void *bytes,
                  size_t length);
