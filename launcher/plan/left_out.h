/* SPDX-License-Identifier: MIT */
/* Records the caller's variables and files that matter to a tool, and that the box does not get. */
#pragma once

#include "plan/plan.h"

/* Those of which a run warns. Call it once the plan has all its variables. */
void left_out_warn(const struct plan *plan);
/* The others, which only `explain` shows. */
void left_out_list(const struct plan *plan);

/* Whether a variable's name has a word such as KEY or TOKEN. */
bool left_out_looks_like_credential(const char *name);
