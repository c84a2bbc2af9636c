/* SPDX-License-Identifier: MIT */
/*
 * Finds the folders of an earlier list in which nothing has changed, so they need no new listing.
 */
#pragma once

#include "review/snapshot/snapshot_list.h"

/*
 * Looks at each entry again. The result, which the caller owns, has a number for each: for a folder
 * that can be taken over with all that it holds, how many entries that makes; otherwise 0.
 */
size_t *snapshot_recheck(const struct snapshot_list *list);
/* What a folder's entry has as `modified`. */
uint64_t snapshot_folder_time(const struct stat *info);
