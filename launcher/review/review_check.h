/* SPDX-License-Identifier: MIT */
/* What overlayfs cannot do, found before a --review run rather than in the middle of it. */
#pragma once

#include "plan/plan.h"

/* Each dies with the cause and its fix: for a view that is to be copy-on-write, */
void review_check_view(const struct plan *plan, const char *root);
/* and for the folder that is to take the writes. */
void review_check_store(int folder);
