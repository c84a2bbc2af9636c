/* The audit's part about git: repositories that no shield covers, and the workspace's index. */
#pragma once

#include "box/plan.h"

void audit_git_begin(const struct plan *plan);
/*
 * Name settings and hooks written during the run: for a work tree, and for a possible git folder.
 */
void audit_git_tree(const struct plan *plan, const char *tree);
void audit_git_folder(const struct plan *plan, const char *folder);
/* The same for the git folders that have appeared where git keeps those of submodules. */
void audit_git_modules(const struct plan *plan);
/* Checks each repository that the workspace's would enter, and protected files that it changed. */
void audit_git_index(const struct plan *plan);
