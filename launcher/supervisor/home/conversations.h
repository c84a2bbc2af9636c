/* SPDX-License-Identifier: MIT */
/*
 * A --review run writes to a copy-on-write view of the kept home. Only its conversations outlive
 * it: they wait beside the kept home, and enter it at a start that no running review would notice.
 */
#pragma once

#include <time.h>

#include "plan/plan.h"

/* Copies them out of the home's upper folder, for the review that began at `started`. */
void conversations_set_aside(const struct plan *plan, const char *upper, const char *review,
                             time_t started);
/* Moves those that wait into the kept home, which must be claimed. A review then lets go of it. */
void conversations_collect(const struct policy *policy);
