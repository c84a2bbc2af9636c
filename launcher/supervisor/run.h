/* SPDX-License-Identifier: MIT */
/* One run, from the arguments to the exit status. */
#pragma once

#include "policy/policy.h"

/* Drops root, loads the policy, runs the command in a box, and returns the status to exit with. */
int run_box(const struct arguments *arguments);
