/* SPDX-License-Identifier: MIT */
/* Gives a box whose input is a terminal its stand-ins for xdg-open, xclip and wl-paste. */
#pragma once

#include "plan/plan.h"

void desktop_plan(struct plan *plan);
/* Whether the plan has them. */
bool desktop_is_planned(const struct plan *plan);
