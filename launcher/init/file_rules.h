/*
 * Landlock, as a second wall. The mounts are the first: this one holds where a descriptor leads out
 * of them, or a read-only flag is lost.
 */
#pragma once

#include "confine/landlock.h"
#include "plan/plan.h"

/* Whether file_rules_enforce() will enforce anything on this kernel. */
bool file_rules_apply(const struct plan *plan);
/* For init, in the finished root and with its streams settled: puts up the wall, or dies. */
void file_rules_enforce(const struct plan *plan);
