/* SPDX-License-Identifier: MIT */
/* Finds a work tree's git folders. An earlier box may have written any pointer on the way. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* The canonical folder that `tree`/.git is or points to, or NULL. It may be anywhere. */
char *git_folder_of(const char *tree);
/* The same, for a caller that has looked: `type` is the mode of `tree`/.git itself. */
char *git_follow(const char *tree, mode_t type);
/* The path on the first line of `folder`/`name`, after `prefix`, made absolute; or NULL. */
char *git_pointer_text(const char *folder, const char *name, const char *prefix);
/* The same, made canonical. */
char *git_read_pointer(const char *folder, const char *name, const char *prefix);
/* The repository's own folder, if `folder` is where it keeps a linked worktree; else NULL. */
char *git_main_folder(const char *folder);
/* Whether git would take `folder` itself for a repository. */
bool git_is_folder(const char *folder);
/* Adds the paths in `tree`/.gitmodules, unresolved. False if it is too large to list them all. */
bool git_list_submodules(const char *tree, strings *trees);
/* The folder to mount for the git folder `folder`, if that says it belongs to `tree`; or NULL. */
char *git_vouched_folder(const char *folder, const char *tree);

/* In a git folder: commands and merge programs to resume with, filters to apply, other repositories
 * to use. */
extern const char *const git_watched_names[7];
