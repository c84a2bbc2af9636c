/* SPDX-License-Identifier: MIT */
/* The box's variables: who the user is, and what the policy passes or sets. */
#pragma once

#include "plan/plan.h"

void environment_plan(struct plan *plan);
/* The plan's variables in the form that exec takes. It lasts as long as the process. */
char **environment_list(const struct plan *plan);
