/* SPDX-License-Identifier: MIT */
/* Lets the box's git work around protected files. The script agentjail-git says how. */
#pragma once

#include "plan/plan.h"

/* If a work tree has such files, puts the script in `folder`, and appends to git's two files. */
void git_wrapper_plan(struct plan *plan, const char *folder, struct text *settings,
                      struct text *attributes);
