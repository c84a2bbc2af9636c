/* One run, from the policy to the exit status. */
#pragma once

#include "box/plan.h"

/* Runs the policy's command in a box, and returns the status to exit with. `hook` may be NULL. */
struct hook;
int run_box(struct policy *policy, struct hook *hook);

/* Asks the box to end, and kills it a few seconds later. -1 keeps the command's own status. */
void run_stop(int status);
