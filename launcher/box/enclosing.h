/* Hides a folder above the workspace, while the workspace itself stays in the box. */
#pragma once

#include "box/plan.h"

/*
 * For each `hide` line that names such a folder: removes the views in it, and covers it. A later
 * view may lie in the folder or around it, so the planner calls this again after the last one.
 */
void enclosing_hide(struct plan *plan);
