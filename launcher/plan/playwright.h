/* SPDX-License-Identifier: MIT */
/* Shows the browsers that Playwright has downloaded, read-only. */
#pragma once

#include "plan/plan.h"

void playwright_plan(struct plan *plan);
