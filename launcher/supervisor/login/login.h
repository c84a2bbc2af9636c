/* SPDX-License-Identifier: MIT */
/* Follows a profile's login files, in the real home and in the private one, through a run. */
#pragma once

#include "plan/plan.h"

/* Whether the box will get a login that is not brokered. */
bool login_is_copied_in(const struct plan *plan);
/*
 * Call it after home_fill(), before the command starts. `home` is the private home, open. It is the
 * first to read a brokered login, so no process of the box was forked with a token in its memory.
 */
void login_start(const struct plan *plan, int home);
/* Compares the files a last time. Call it when the box has ended. */
void login_finish(void);
