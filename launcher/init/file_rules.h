/* SPDX-License-Identifier: MIT */
/*
 * Landlock rules that repeat the mounts. They still hold if a descriptor leads out of the mounts,
 * or if a read-only flag is lost.
 */
#pragma once

#include "confine/landlock.h"
#include "plan/plan.h"

/* Whether file_rules_enforce() will enforce anything on this kernel. */
bool file_rules_apply(const struct plan *plan);
/*
 * Whether the rules, which cannot be loosened, let the box write what is mounted at `path` later.
 */
bool file_rules_permit_writing(const struct plan *plan, const char *path);
/* Init calls this in the finished root, once its streams are final. It dies on failure. */
void file_rules_enforce(const struct plan *plan);
