/* SPDX-License-Identifier: MIT */
/* A bounded queue of output, which the loop writes as fast as the reader takes it. */
#pragma once

#include "base/loop.h"
#include "base/nonblocking.h"
#include "base/text.h"

/* Tells its owner whether some queued bytes were written. Zero it, and set `done`. */
struct receipt {
    /* Called once, from the loop or before the call that took the receipt returns. */
    void (*done)(struct receipt *receipt, bool written);
    bool urgent; /* as for a timer */

    /* The spool's own. */
    struct spool *spool; /* NULL unless `done` is still to be called */
    struct timer timer;
    uint64_t end; /* the value that `passed` has once the bytes are written */
    size_t length;
    enum {
        RECEIPT_QUEUED,
        RECEIPT_WRITTEN,
        RECEIPT_LOST
    } state;
};

struct spool {
    struct nonblocking stream;
    void (*emptied)(void); /* optional: the loop has written the last queued byte */
    size_t extra_room;     /* beyond the usual bound */
    bool gathering;        /* while it is set, bytes are only queued, and the owner flushes later */

    struct watch watch;
    struct text queue;
    size_t sent;       /* how much of the queue has been written */
    uint64_t progress; /* when the reader last took something, or the queue began to fill */
    bool torn;         /* the last byte written was not a newline */
    uint64_t passed;   /* how many bytes have been written in all */
    VEC(struct receipt *) receipts; /* those that are RECEIPT_QUEUED, in the order of the queue */
    uint64_t lost_bytes, lost_lines;
    int lost_cause; /* an errno; ETIMEDOUT if the reader stalled */
};

bool spool_is_empty(const struct spool *spool);
/* Writes what the reader takes now, and queues the rest. False if bytes were lost instead. */
bool spool_add(struct spool *spool, const char *bytes, size_t length);
/* Writes what the reader takes now. */
void spool_flush(struct spool *spool);
/*
 * As spool_add(), with a receipt. If the reader takes nothing for two seconds the receipt fails,
 * and the bytes are left out unless some of them have been written.
 */
void spool_commit(struct spool *spool, const char *bytes, size_t length, struct receipt *receipt);
/* Gives up a receipt, which may be idle. True if its bytes were or will still be written. */
bool receipt_cancel(struct receipt *receipt);
/*
 * For the end of a run: waits until all is written. It drops the rest if the wait is interrupted,
 * or if the reader stalls and the run was asked to end (see ending.h) or `impatient` is set.
 */
void spool_drain(struct spool *spool, bool impatient);
