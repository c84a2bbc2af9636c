/* SPDX-License-Identifier: MIT */
/* What the user's terminal and shell need, beyond the variables in profiles/base. */
#pragma once

#include "plan/plan.h"

/* Shows the terminal's description, readline's settings and the desktop; lists what stays out. */
void terminal_files_plan(struct plan *plan);
