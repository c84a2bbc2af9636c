/* SPDX-License-Identifier: MIT */
/* Decides which files of a list get a copy, and makes the copies. */
#pragma once

#include "base/report.h"
#include "review/snapshot/snapshot_store.h"

#define SNAPSHOT_MAX_BYTES (UINT64_C(4) << 30)        /* in one list */
#define SNAPSHOT_MAX_FILE_BYTES (UINT64_C(256) << 20) /* outside git's folders */

enum snapshot_moment {
    SNAPSHOT_AT_START, /* `earlier` only spares copying */
    SNAPSHOT_AT_END,   /* `earlier` is the start, which decides for the files that it has */
};

/*
 * Fills in a measured list. A slow one reports its progress, and `is_interrupted`, as in struct
 * scan_job, can end it. After a failure the list is valid, but has no new copy.
 */
bool snapshot_fill(struct snapshot_store *store, struct snapshot_list *list,
                   const struct snapshot_list *earlier, enum snapshot_moment moment,
                   bool (*is_interrupted)(uint64_t began), struct error *error);
