/* SPDX-License-Identifier: MIT */
/*
 * Plans one more path for a box that is running. A share is a small plan of its own: the symlinks
 * that lead to the path, a MOUNT_PIN for each writable folder in it that the box has already and
 * keeps as it is, then its bind mount, and the protections inside that.
 */
#pragma once

#include "plan/protect.h"

/* The box has a path here if its tier cannot show it in its own place. */
#define SHARE_FOLDER PLAN_RUN_DIR "/shared"

/*
 * Whether `path`, which is absolute, may be added to `plan` as MOUNT_READ or MOUNT_WRITE. If so,
 * `share` gets a new plan, which has no mounts if the box has that access already.
 */
bool share_plan_mounts(const struct plan *plan, const char *path, enum mount_kind kind,
                       struct plan *share, struct error *error);
/* The bind mount of a share that has mounts. */
struct mount *share_plan_view(const struct plan *share);
/* Moves that mount beneath SHARE_FOLDER, and leaves a symlink in its place. */
bool share_plan_displace(struct plan *share, unsigned number, struct error *error);
/* Adds copies of the share's mounts to `plan`, and drops the entries that they cover, unfreed. */
void share_plan_merge(struct plan *plan, const struct plan *share);
/* Removes the bind mounts of the host's `path` that such a merge has added. */
void share_plan_forget(struct plan *plan, const char *path);

/*
 * Plans the protections as a start would, and adds records of those in the share to `out`. What
 * would have a private copy is read-only, and what would be masked is hidden. This dies on failure
 * and changes `plan`, so it is for a child process.
 */
void share_plan_protect(struct plan *plan, const struct plan *share, struct text *out);
/* Gives the share those protections. False if the records are malformed. */
bool share_plan_take(struct plan *share, const struct text *records);
void share_plan_free(struct plan *share);
