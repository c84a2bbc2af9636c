/* SPDX-License-Identifier: MIT */
/*
 * Tells the first box in a kept home from those that start while it runs. Only the first may
 * replace the home's files, and the others wait until it has done so.
 */
#pragma once

#include "policy/policy.h"

/* Call it before init is forked. The lock lasts as long as this process. */
void home_lock_take(const struct policy *policy);
/* Says that the home is filled, so that other boxes may start. */
void home_lock_share(void);
/* The same, for a box that writes only to a layer of its own: to it, the home is not shared. */
void home_lock_leave(void);
/* Whether another box was using the home when the lock was taken. */
bool home_lock_is_shared(void);
