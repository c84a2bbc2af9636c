/* SPDX-License-Identifier: MIT */
/* Hands an undo's steps to the careful apply that reviews use. */
#pragma once

#include "review/snapshot/undo_plan.h"

/* Carries out every step that acts, conflicts too; or dies. `roots` starts with the workspace. */
void undo_apply(const struct undo_plan *plan, const strings *roots);
