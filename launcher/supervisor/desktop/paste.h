/* SPDX-License-Identifier: MIT */
/* Watches the user's input for Ctrl-V, and for pasted or dropped paths of images. */
#pragma once

#include "plan/plan.h"

/* Call it once the terminal is relayed. */
void paste_start(const struct plan *plan);
