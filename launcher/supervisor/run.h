/* One run, from the arguments to the exit status. */
#pragma once

#include "policy/policy.h"

/* Drops root, loads the policy, runs the command in a box, and returns the status to exit with. */
int run_box(const struct arguments *arguments);

/*
 * Ends the run in any phase: cancels a start; asks a box to end, and kills it a few seconds later;
 * or interrupts the waits of an exit. `status` is EXIT_TIMED_OUT, which interrupts no audit, or 128
 * plus a signal. The latter replaces the command's own only if it never ran or output was lost.
 */
void run_stop(int status);
