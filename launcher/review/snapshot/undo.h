/* SPDX-License-Identifier: MIT */
/* Takes a run back. Each function reports on stderr, and dies on failure. */
#pragma once

#include "review/snapshot/undo_plan.h"

/* It lasts as long as the process. */
struct undo {
    /* The caller fills these in, with the store open and locked. */
    const char *workspace;
    struct snapshot_store store;
    snapshot_records records;
    const struct snapshot_record *target;
    strings paths;
    bool force;

    struct snapshot_list lists[SIDE_COUNT];
    strings roots;
    struct undo_plan plan;
    struct snapshot_record record; /* of this undo itself */
};

/* Compares the snapshot with the workspace, and fills in the plan. It changes nothing. */
void undo_prepare(struct undo *undo);
/*
 * Refuses conflicts and damage before it changes anything, and then puts the paths back. `count`
 * gets how many that were worth a line. False if there was nothing to do.
 */
bool undo_carry_out(struct undo *undo, size_t *count);
/* Marks the undo as finished. Until then, the same command finishes it instead of undoing it. */
void undo_commit(const struct undo *undo);
/* Names the paths that stay as they are, and why. */
void undo_report_remains(const struct undo *undo);
