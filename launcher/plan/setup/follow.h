/* SPDX-License-Identifier: MIT */
/* Reads the files of the policy's `follow` lines, and all that those lead to. */
#pragma once

#include "plan/plan.h"

/* Call it once the home and the toolchains are planned. */
void follow_plan(struct plan *plan);
