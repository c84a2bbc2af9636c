/* The files of /etc that a box gets instead of the host's. */
#pragma once

#include "plan/plan.h"

/* It comes after the environment, whose USER, HOME and SHELL it writes down. */
void etc_plan(struct plan *plan);
