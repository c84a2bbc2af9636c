/* SPDX-License-Identifier: MIT */
/*
 * Some package managers take a refusal for a fault of the network, and wait minutes between tries.
 * In a box they give up within seconds.
 */
#pragma once

#include "plan/plan.h"

/* Sets the variables for that, unless the user or the project has a setting of their own. */
void retries_plan(struct plan *plan);
