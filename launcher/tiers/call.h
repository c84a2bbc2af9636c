/* SPDX-License-Identifier: MIT */
/* An operation of a tier that is under way. It ends in a callback from the event loop. */
#pragma once

#include <sys/types.h>

#include "base/loop.h"
#include "base/report.h"

/*
 * The caller owns it, and zeroes it before its first use. It may be used again once it has ended.
 */
struct tier_call {
    /* `error` is NULL on success. This never runs before the operation has returned. */
    void (*done)(struct tier_call *call, const struct error *error);
    bool urgent; /* `done` also runs during loop_await() */

    bool pending;
    int result; /* on success, if the operation has one */
    int cause;  /* on failure, an errno: ETIMEDOUT at the deadline, 0 if only `error` tells */

    /* The rest is the tier's own. */
    struct watch watch;
    struct timer tick;
    unsigned ticks_left;
    pid_t child;
    int state;
    struct error *awaited;
};

/* Ends a call without its callback. It does nothing to a call that is not pending. */
void tier_call_cancel(struct tier_call *call);
/*
 * For a start, which has nothing else to do: waits for a call that is not urgent, in place of its
 * callback, and serves what is urgent meanwhile.
 */
bool tier_call_await(struct tier_call *call, struct error *error);

/* The rest is for tiers. */

void tier_call_begin(struct tier_call *call, unsigned deadline_ms);
/*
 * Takes `fd` in place of the last one, and calls `ready` when it has `events`. -1 fails the call.
 */
void tier_call_watch(struct tier_call *call, int fd, uint32_t events,
                     void (*ready)(struct watch *watch, uint32_t events));
void tier_call_fail(struct tier_call *call, int cause);
/* Only from a `ready` function. */
void tier_call_succeed(struct tier_call *call, int result);

/* Work for a child process, which ends with the supervisor. */
struct tier_job {
    int (*run)(const void *context); /* returns the call's result, or dies with its error */
    const void *context;
    int keep[3]; /* the child closes every other descriptor from 3 up */
    unsigned deadline_ms;
    bool lingers; /* the child stays after its answer, until the tier kills it */
};

/*
 * Begins a call that `job` carries out. Returns the child, which is the tier's only if it lingers.
 */
pid_t tier_call_fork(struct tier_call *call, struct tier_job job);
