/* SPDX-License-Identifier: MIT */
/*
 * Linked worktrees that are audited without mounts. Protecting a worktree takes five mounts and
 * some hundred system calls, so only those in use get that. The others are called idle.
 */
#pragma once

#include "formats/git/git_config.h"

/*
 * Takes the idle ones out of `folders`, the entries of the "worktrees" folder of `repository`, and
 * remembers them. That folder is open at `listing`. `general` has the system's and the user's
 * settings.
 */
void git_worktrees_take_idle(const char *repository, DIR *listing, strings *folders,
                             const struct git_config *general);
/*
 * Reports what changed in the idle ones, and the new ones that only the box had. It adds those
 * whose index must be read to SCOPE_TREE.
 */
void git_worktrees_audit(void);
