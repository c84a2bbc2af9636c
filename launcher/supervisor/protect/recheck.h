/* SPDX-License-Identifier: MIT */
/* Asks git about the findings that depend on its objects, which the scanner does not read. */
#pragma once

#include <time.h>

#include "plan/plan.h"
#include "plan/stale_list.h"

#define RECHECK_NOT_UPDATED "git could not update it; see `git diff` before you commit"

/* Starts a time limit. Past it git is not asked, and every finding stands. */
void recheck_begin(struct timespec command_started);
/*
 * Adds the file to `list` if it is stale. Returns its path if it needs no other finding, or NULL.
 */
char *recheck_stale(const struct plan *plan, const struct stale_file *file,
                    struct stale_list *list);
/* Whether a new worktree's file is as its commit has it, and that version is older than the run. */
bool recheck_is_checked_out(const char *workspace, const char *tree, const char *path);
