/* SPDX-License-Identifier: MIT */
/* Turns a policy into a plan. */
#pragma once

#include "plan/plan.h"

struct layout_inputs {
    const struct policy *policy;
    const struct plan_tier *tier;
    const char *run_id;  /* empty for `explain` */
    const char *limited; /* the cgroup with --memory and --cpus, as a folder; or NULL */
};

/* Returns the whole plan, which nothing changes afterwards; or dies. */
const struct plan *layout_plan(struct layout_inputs inputs);
