/* SPDX-License-Identifier: MIT */
/* How a few host files stood when the command started. */
#pragma once

#include <sys/stat.h>

#include "base/text.h"

struct snapshot {
    struct stat info;
    struct text contents; /* a link's target, or a small file's bytes; otherwise `data` is NULL */
};

/* Starts the clock for snapshot_is_late(). */
void snapshot_begin(void);
/* Sets the time at which the command started. Every comparison needs it. */
void snapshot_set_start(struct timespec start);
/* Whether a file's inode has changed since then. */
bool snapshot_is_newer(const struct stat *info);
/* Whether the start has used up its time. What it has not recorded by then may count as new. */
bool snapshot_is_late(void);
/* Whether `now` is certainly the same file as `old`, with the same contents. */
bool snapshot_is_untouched(const struct stat *old, const struct stat *now);

/* Records one path, if it exists, keeping at most `limit` bytes of it. */
void snapshot_take(const char *path, size_t limit);
/* What was recorded, or NULL. */
const struct snapshot *snapshot_of(const char *path);
/*
 * "created", "changed" or "removed"; NULL if it is as it was. Sockets and folders count as absent.
 */
const char *snapshot_change(const char *path);

/*
 * Records a path and all beneath it, with the writable files that its symlinks lead to. A star in
 * the last component makes that an fnmatch pattern.
 */
void snapshot_take_tree(const char *path);
/* Adds a finding for each file there that has changed; without a snapshot, by its time. */
void snapshot_compare_tree(const char *path);
/* For a folder that cannot be listed: adds a finding if it was left so, with its files in reach. */
void snapshot_report_unlisted(const char *folder);
/* Adds a finding for each file there that has changed and has another name too. */
void snapshot_find_hard_links(const char *path);
