/* SPDX-License-Identifier: MIT */
/* Decides what `undo` does with each path. It reads files to compare them, and changes nothing. */
#pragma once

#include "review/snapshot/snapshot_diff.h"

enum undo_fate {
    UNDO_NOTHING,   /* it is not asked for, is as it was, or is git's to tidy */
    UNDO_RESTORES,  /* it becomes what it was before the run, which may be nothing */
    UNDO_CONFLICTS, /* the same, but only with --force */
    UNDO_LACKS,     /* the snapshot has no copy */
    UNDO_IGNORED,   /* the run added it, and it stays */
    UNDO_FOREIGN,   /* it is another work tree's, and stays */
    UNDO_PACKED,    /* a ref that the run added, which git has since moved to packed-refs */
    UNDO_BLOCKED,   /* a folder that is in the way, and whose contents are not known */
};

struct undo_step {
    enum undo_fate fate;
    bool selected;
    bool in_the_way; /* what is there now must go before something else can take its place */
    bool holds_more; /* a folder in which something stays */
};

struct undo_plan {
    const struct snapshot_store *store;
    snapshot_rows rows;
    const strings *paths; /* absolute; none selects everything */
    bool force;
    bool end_is_unknown; /* SIDE_AFTER is only what is there now */

    struct undo_step *steps; /* one for each row; the caller frees them */
};

void undo_plan_make(struct undo_plan *plan);
/* Whether the step changes its path, if the undo goes ahead. */
bool undo_step_acts(const struct undo_step *step);
