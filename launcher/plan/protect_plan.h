/* SPDX-License-Identifier: MIT */
/* Decides what to protect. */
#pragma once

#include "plan/plan.h"

/* Fills in plan->protections and plan->excludes. The survey must have begun. */
void protect_plan(struct plan *plan);
