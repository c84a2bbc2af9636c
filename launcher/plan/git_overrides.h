/* SPDX-License-Identifier: MIT */
/*
 * The user's git settings that cannot simply be copied: those from the environment, and those for
 * signing and for hooks, which name files. It also reports what the box's git will lack.
 */
#pragma once

#include "plan/plan.h"
#include "proto/audit_proto.h"

/* Adds to the box's git `settings` and to its variables, and puts the files in `folder`. */
void git_overrides_plan(struct plan *plan, const struct git_user *user, const char *folder,
                        struct text *settings);
