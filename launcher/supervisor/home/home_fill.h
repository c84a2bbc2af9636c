/* SPDX-License-Identifier: MIT */
/* Copies the user's files into a box's home, and adds a profile's defaults to them. */
#pragma once

#include "plan/plan.h"

/* Call it before the command starts. `home` is the private home, open. It dies on failure. */
void home_fill(const struct plan *plan, int home);
