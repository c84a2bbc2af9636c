/* SPDX-License-Identifier: MIT */
/* The files that a policy writes into the box: "write" lines, and what presets carry in. */
#pragma once

#include "plan/plan.h"

/* Call it once the variables, the home and the toolchains are planned. */
void seeds_plan(struct plan *plan);
