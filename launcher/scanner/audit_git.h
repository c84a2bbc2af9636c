/* SPDX-License-Identifier: MIT */
/* The audit of git repositories that no protection covers. */
#pragma once

#include <stdbool.h>

/*
 * Notes the settings, hooks and scripts of a work tree that were written during the run. If git
 * has been `redirected` to the tree during the run, older ones count too.
 */
void audit_git_tree(const char *tree, bool redirected);
/* The same for a folder that may be a git folder. */
void audit_git_folder(const char *folder);
/* The same for the git folders that have appeared where git keeps those of submodules. */
void audit_git_modules(void);
/* The same for the workspace, and the work trees in its .gitmodules. */
void audit_git_submodules(void);
