/*
 * A non-blocking conversation in wire messages, on the event loop. Sending queues, and
 * link_flush() writes the queue in batches, so neither side can block the other.
 */
#pragma once

#include "base/loop.h"
#include "base/memory.h"
#include "proto/gateway_proto.h"

struct link_item {
    struct wire_message message;
    int fd;
};

struct link {
    /* Gets a valid message, and owns `fd`. That is -1 if none came or there was no room for it. */
    void (*received)(struct link *link, const struct wire_message *message, int fd);
    /* The peer has gone or broken the protocol. The link is already closed. */
    void (*ended)(struct link *link);

    /* The link's own. */
    struct watch watch;
    struct timer retry;
    VEC(struct link_item) queue;
    size_t sent;
};

/* Takes `socket` and starts receiving. Set the two callbacks first. */
void link_open(struct link *link, int socket);
void link_close(struct link *link);
bool link_is_open(const struct link *link);

/* Queues a message, and takes `fd` unless it is -1. A peer that stops reading is cut off. */
void link_send(struct link *link, const struct wire_message *message, int fd);
/* Writes what the socket will take; the rest follows by itself. Call before each loop_turn(). */
void link_flush(struct link *link);
/* The number of messages not yet written. A sender of optional messages should pause at 256. */
size_t link_backlog(const struct link *link);
