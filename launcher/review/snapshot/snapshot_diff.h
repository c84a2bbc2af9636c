/* SPDX-License-Identifier: MIT */
/* Compares the lists from before and after a run, path by path. */
#pragma once

#include "proto/file_change.h"
#include "review/snapshot/snapshot_store.h"

enum snapshot_side {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDE_NOW,     /* these two are for `undo` */
    SIDE_RESUMED, /* the start of an undo that was cut short */
    SIDE_COUNT,
};

/* What a path is to git. */
enum snapshot_role {
    ROLE_WORK,    /* nothing */
    ROLE_STATE,   /* refs, the index, settings, and whatever is unknown */
    ROLE_OBJECT,  /* it never changes under its name, and other files depend on it */
    ROLE_SCRATCH, /* reflogs, messages and caches, and the folders in a git folder */
    ROLE_LOCK,
};

struct snapshot_row {
    const char *path;
    const struct snapshot_entry *sides[SIDE_COUNT]; /* NULL where a list lacks the path */
    bool unknown[SIDE_COUNT]; /* the list lacks it, but did not look into its folder */
    size_t parent;            /* the row of its folder; for a root, its own */
    enum snapshot_role role;
    bool changed; /* by the run */
    bool shown;   /* that change is worth a line */
};

/* A folder comes before what it holds. The rows point into the lists. */
typedef VEC(struct snapshot_row) snapshot_rows;

/* A list may be NULL. If SIDE_AFTER does not know a path, SIDE_NOW stands in. */
snapshot_rows snapshot_diff(const struct snapshot_store *store,
                            const struct snapshot_list *const lists[SIDE_COUNT]);
/* The entry that best says what the path is. */
const struct snapshot_entry *snapshot_row_entry(const struct snapshot_row *row);
/* Whether both are versions of git's index that stage the same. Either may be NULL. */
bool snapshot_stage_alike(const struct snapshot_entry *first, const struct snapshot_entry *second);

struct snapshot_harm {
    size_t changes;     /* that are shown, or may hide in a folder that cannot be read */
    size_t files;       /* that the workspace had, apart from git's and ignored ones */
    size_t lost;        /* of those: deleted or emptied */
    const char *broken; /* the path of something without which git cannot go on, or NULL */
};

struct snapshot_harm snapshot_diff_harm(const snapshot_rows *rows);
