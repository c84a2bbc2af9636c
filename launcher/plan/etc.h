/* SPDX-License-Identifier: MIT */
/* The files of /etc that a box gets instead of the host's. */
#pragma once

#include "plan/plan.h"

/* Call it after environment_plan(), since /etc/passwd repeats LOGNAME, HOME and SHELL. */
void etc_plan(struct plan *plan);
