/* SPDX-License-Identifier: MIT */
/*
 * Finds the programs that a tier is made of. A false one could drop the whole tier unnoticed, so
 * each must be installed: owned by someone else, or in ~/.local/bin or ~/bin.
 */
#pragma once

#include "plan/plan.h"

/* Whether each step to `name` in `folder` is installed. */
bool installed_is(const struct plan *plan, const char *folder, const char *name);
/*
 * The canonical path of the first such program on PATH, or else in `more`, which ends with NULL.
 * The caller owns it. If there is none it reports that, with `fix`, and returns NULL.
 */
char *installed_find(const struct plan *plan, const char *name, const char *const *more,
                     const char *fix);
