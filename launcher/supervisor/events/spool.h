/* A bounded queue of output, which the loop writes as fast as the reader takes it. */
#pragma once

#include "base/loop.h"
#include "base/nonblocking.h"
#include "base/text.h"

struct spool {
    struct nonblocking stream;
    void (*emptied)(void); /* optional: the loop has written the last queued byte */

    struct watch watch;
    struct text queue;
    size_t sent;       /* how much of the queue has been written */
    uint64_t progress; /* when the reader last took something, or the queue began to fill */
    bool torn;         /* the last byte written was not a newline */
    uint64_t lost_bytes, lost_lines;
    int lost_cause; /* an errno; ETIMEDOUT if the reader stalled */
};

bool spool_is_empty(const struct spool *spool);
/* Writes what the reader takes now, and queues the rest. False if bytes were lost instead. */
bool spool_add(struct spool *spool, const char *bytes, size_t length);
/* Writes what the reader takes now. */
void spool_flush(struct spool *spool);
/* Drops the last `length` bytes, as lost to a stall, unless some of them have been written. */
void spool_retract(struct spool *spool, size_t length);
/*
 * For the end of a run: waits until all is written. It drops the rest if the wait is interrupted,
 * or if the reader stalls and the run was asked to end (see ending.h) or `impatient` is set.
 */
void spool_drain(struct spool *spool, bool impatient);
