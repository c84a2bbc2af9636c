/* SPDX-License-Identifier: MIT */
/*
 * Finds what a tree holds now. The scanner reads git's files and chooses the names; this module
 * checks those and looks at each with stat(), following no symlink.
 */
#pragma once

#include <time.h>

#include "host/scan.h"
#include "review/snapshot/snapshot_list.h"

/* Empty when zeroed. Fill it in, and then call the two steps in turn. */
struct snapshot_walk {
    strings roots; /* the workspace, and then any git folders outside it */
    struct text hints;
    bool (*is_interrupted)(uint64_t began); /* as in struct scan_job */
    /* If not NULL, its unchanged folders are taken over. It must last until the second step. */
    const struct snapshot_list *earlier;

    /* The module's own. */
    strings omitted;
    struct text names;
    size_t *unchanged; /* from snapshot_recheck() */
    struct timespec began;
};

#define autosnapshotwalk __attribute__((cleanup(snapshot_walk_free)))

void snapshot_walk_free(struct snapshot_walk *walk);
/* Leaves a canonical path out, with all beneath it. */
void snapshot_walk_omit(struct snapshot_walk *walk, const char *path);
/*
 * Enters just the folders that were entered for `earlier`, as far as it has them, so that a change
 * to .gitignore does not look like a change to the files. An earlier call counts for more.
 */
void snapshot_walk_follow(struct snapshot_walk *walk, const struct snapshot_list *earlier);

/* Has the scanner list the names. */
bool snapshot_walk_list(struct snapshot_walk *walk, struct scan *scanner, struct error *error);
/* Fills an empty list with those that still exist. No regular file's contents are kept yet. */
bool snapshot_walk_measure(struct snapshot_walk *walk, struct snapshot_list *list,
                           struct error *error);
