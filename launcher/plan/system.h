/* SPDX-License-Identifier: MIT */
/* The system folders that every box sees, less what belongs to the user in them. */
#pragma once

#include "plan/plan.h"

/* Bind-mounts the policy's `system` folders. */
void system_plan(struct plan *plan);
/*
 * Covers what is the user's in them with FOR_LEFT_OUT entries. It comes after the workspace and
 * before the other views, which then see such a path as missing and mount what they need of it.
 */
void system_leave_out(struct plan *plan);
/* Whether a canonical path is left out; whether anything in a folder is. */
bool system_is_left_out(const struct plan *plan, const char *path);
bool system_leaves_out_part(const struct plan *plan, const char *folder);
