/* SPDX-License-Identifier: MIT */
/* Lets an agent that runs on Node recognise the administrator's files. */
#pragma once

#include "plan/plan.h"

/* Does nothing unless a path of a `root-owned` line exists. */
void root_owned_plan(struct plan *plan);
