/* SPDX-License-Identifier: MIT */
/*
 * The one message queue: datagrams with descriptors on a SOCK_SEQPACKET socket, served by the loop.
 * Neither side can block the other, and a peer that stops reading is cut off. Messages may hold
 * secrets, so every copy that the queue makes is wiped.
 */
#pragma once

#include "base/loop.h"
#include "proto/fdpass.h"

enum {
    MSGQ_MAX_DATAGRAM = 32768,
    MSGQ_MAX_BACKLOG = 65536, /* four messages for each connection that a box may have */
    MSGQ_CONGESTED = 256,     /* the backlog at which a sender of optional messages should pause */
};

/* Zero it, set the first group, and call msgq_open(). Callbacks run only from the loop. */
struct msgq {
    /* Gets a datagram. Descriptors left in `fds` are closed. False means a broken protocol. */
    bool (*received)(struct msgq *queue, const char *bytes, size_t length, struct fdpass_fds *fds);
    /* The peer has gone, broken the protocol or stopped reading. The queue is already closed. */
    void (*ended)(struct msgq *queue);
    /*
     * Zero sends each message at once, as a datagram of its own. Otherwise messages wait for
     * msgq_flush(), and are joined into datagrams of up to this many bytes.
     */
    size_t batch_size;

    /* Private. */
    struct watch watch;
    struct timer retry;
    struct msgq_datagram *first, *last;
    size_t backlog;
    bool failed;
};

/* Takes `socket` and starts receiving. False, with errno, if it cannot be watched. */
bool msgq_open(struct msgq *queue, int socket);
/* Drops what is unsent. It may be called again, and from a callback. */
void msgq_close(struct msgq *queue);
bool msgq_is_open(const struct msgq *queue);

/* Copies the message and takes `fds`, which may be NULL. A closed queue drops both. */
void msgq_send(struct msgq *queue, const void *bytes, size_t length, struct fdpass_fds *fds);
/* Writes what the socket accepts; the loop writes the rest. With batches, call it on each turn. */
void msgq_flush(struct msgq *queue);
/* The number of messages not yet written. */
size_t msgq_backlog(const struct msgq *queue);
/* Like loop_turn(), but serves only this queue and what is urgent, and waits a limited time. */
void msgq_turn(struct msgq *queue, uint64_t milliseconds);
