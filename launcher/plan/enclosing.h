/* Hides a folder above the workspace, while the workspace itself stays in the box. */
#pragma once

#include "plan/plan.h"

/* After the last view: removes the views in each such folder that a line hides, and covers it. */
void enclosing_hide(struct plan *plan);
