/* SPDX-License-Identifier: MIT */
/* Hides a folder above the workspace, while the workspace itself stays in the box. */
#pragma once

#include "plan/plan.h"

/* Removes the bind mounts from each such folder, and covers it. Call it after the last is added. */
void enclosing_hide(struct plan *plan);
