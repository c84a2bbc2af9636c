/*
 * A non-blocking conversation in wire messages, on the event loop. Sending queues, and
 * msgq_flush() writes the queue in batches, so neither side can block the other.
 */
#pragma once

#include "base/loop.h"
#include "base/memory.h"
#include "proto/gateway_proto.h"

struct msgq_item {
    struct gateway_message message;
    int fd;
};

struct msgq {
    /* Gets a valid message, and owns `fd`. That is -1 if none came or there was no room for it. */
    void (*received)(struct msgq *link, const struct gateway_message *message, int fd);
    /* The peer has gone or broken the protocol. The link is already closed. */
    void (*ended)(struct msgq *link);

    /* The link's own. */
    struct watch watch;
    struct timer retry;
    VEC(struct msgq_item) queue;
    size_t sent;
};

/* Takes `socket` and starts receiving. Set the two callbacks first. */
void msgq_open(struct msgq *link, int socket);
void msgq_close(struct msgq *link);
bool msgq_is_open(const struct msgq *link);

/* Queues a message, and takes `fd` unless it is -1. A peer that stops reading is cut off. */
void msgq_send(struct msgq *link, const struct gateway_message *message, int fd);
/* Writes what the socket will take; the rest follows by itself. Call before each loop_turn(). */
void msgq_flush(struct msgq *link);
/* The number of messages not yet written. A sender of optional messages should pause at 256. */
size_t msgq_backlog(const struct msgq *link);
