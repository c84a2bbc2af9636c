/* SPDX-License-Identifier: MIT */
/*
 * Writes the private copy of a held path. A box may be at work in it, so no symlink is followed.
 * Failures set errno.
 */
#pragma once

#include "plan/held_plan.h"

/* Makes an empty copy in `folder`, the held path's own in the store. */
bool held_copy_create(int folder, const struct held_path *held);
/*
 * Gives the copy the host's version at the path of each change. One that a box has written since
 * the comparison is left alone. A folder comes before what it holds.
 */
bool held_copy_follow(const struct held_path *held, const struct held_change *changes,
                      size_t count);
/* Makes a mount point. It fails with EEXIST if a held change is in the way. */
bool held_copy_make_point(const struct held_path *held, const struct mount_point *point);
/* Where the host's `path` has its counterpart in the copy. The caller owns the result. */
char *held_copy_path(const struct held_path *held, const char *path);
