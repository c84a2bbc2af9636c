/* What a box needs from the caller on a private network: its CAs, and perhaps its ssh-agent. */
#pragma once

#include "plan/plan.h"

/* Call once the plan shows all else that it will, and has its variables. Dies on failure. */
void company_plan(struct plan *plan);
