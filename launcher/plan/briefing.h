/* SPDX-License-Identifier: MIT */
/*
 * Tells an agent's model that it is in a box. The box's view of the user's own instruction file
 * gets a few more lines; the real file is not touched.
 */
#pragma once

#include "plan/plan.h"

/*
 * Carries out the profile's `briefing` line. Call it once the home's files are planned and masked.
 */
void briefing_plan(struct plan *plan);
