/* SPDX-License-Identifier: MIT */
/*
 * How far a run has come, and whether it was asked to end. That decides how long its exit may wait
 * for a slow reader, an upload, an audit or a revocation.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum run_phase {
    RUN_STARTING,
    RUN_RUNNING,
    RUN_ENDING, /* the box is gone, or has been killed */
};

enum run_phase ending_phase(void);
void ending_set_phase(enum run_phase next);

enum ending {
    ENDING_ASKED,       /* by --timeout, `stop` or a signal, at any time */
    ENDING_INTERRUPTED, /* by `stop` or a signal after the box ended; implies ENDING_ASKED */
};

/* Records a request. From then on the loop wakes regularly, so a wait needs no timer of its own. */
void ending_request(enum ending level);
/* Requests ENDING_ASKED. `status` stands for the cause: EXIT_TIMED_OUT, or 128 plus a signal. */
void ending_hurry(int status);
/* The status of the last ending_hurry(), or 0. */
int ending_status(void);
/*
 * Whether a wait should give up: two seconds have passed since a request of this level, and also
 * since `since`, the loop_now() at which the wait began or last made progress.
 */
bool ending_is_overdue(enum ending level, uint64_t since);
