/* SPDX-License-Identifier: MIT */
/*
 * Plans the part of an agent's setup that its profile cannot name: what the user's files lead to.
 */
#pragma once

#include "plan/plan.h"

/* Call it once the home and the toolchains are planned. */
void setup_plan(struct plan *plan);
