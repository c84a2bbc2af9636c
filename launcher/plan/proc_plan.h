/* SPDX-License-Identifier: MIT */
/* The box's /proc, and what cannot be had together with --proc host. */
#pragma once

#include "plan/plan.h"

#define PROC_HOST_RISK \
    "The box can see the arguments and connections of programs that start outside it."
#define PROC_HOST_NOTE "/proc does not go by the box's pids, so ps, pkill and debuggers go wrong."

/* Adds /proc to the plan, or dies. */
void proc_plan(struct plan *plan);
