/* SPDX-License-Identifier: MIT */
/*
 * Gives the box a private copy of each repository's config. A symlink to the copy is mounted on the
 * real file. git follows it before it locks and renames, so every command writes the copy.
 */
#pragma once

#include "plan/plan.h"

/* The folder in the store that holds the copies. It is the only one that a box can write. */
#define GIT_PRIVATE_COPIES "copies"

/* Sets the `link` of those protections, and adds the mounts. It comes after protect_plan(). */
void git_private_plan(struct plan *plan);
/* The name of the store, and the stem of its file of locks. */
const char *git_private_name(void);
/* The canonical folder of a workspace's store. The caller owns it. */
char *git_private_store(const char *workspace);
/* The number under which the store keeps the config at a host path. */
uint64_t git_private_id(const char *path);
/* Where the work tree of the config at a host path usually is. The caller owns the result. */
char *git_private_tree(const char *config, const char *workspace);
