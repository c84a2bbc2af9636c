/* One run, from the policy to the exit status. */
#pragma once

#include "plan/plan.h"

/* Runs the policy's command in a box, and returns the status to exit with. `hook` may be NULL. */
struct hook;
int run_box(struct policy *policy, struct hook *hook);

enum run_phase {
    RUN_STARTING,
    RUN_RUNNING,
    RUN_ENDING, /* the box is gone */
};
enum run_phase run_phase(void);

/*
 * Ends the run in any phase: cancels a start; asks a box to end, and kills it a few seconds later;
 * or interrupts the waits of an exit. `status` is EXIT_TIMED_OUT, which interrupts no audit, or 128
 * plus a signal. The latter replaces the command's own only if it never ran or output was lost.
 */
void run_stop(int status);
/* Leaves the box alone, but its exit will not wait for a reader that has stalled. */
void run_hurry(int status);
