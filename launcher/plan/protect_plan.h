/* Decides what to protect. */
#pragma once

#include "plan/plan.h"

/* Fills in plan->protections and plan->excludes. Call it after the last bind mount is planned. */
void protect_plan(struct plan *plan);

/* While protect_plan() runs: dies, and blames `path`, once it has taken too long. */
void protect_require_time(const char *path);
/* Dies if a look at `path` failed with an `error` that says nothing of the file, such as EIO. */
void protect_require_answer(const char *path, int error);
