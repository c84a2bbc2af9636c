/* SPDX-License-Identifier: MIT */
/* The commit that a review began at, and the one that its box ended at. */
#pragma once

#include "review/review_store.h"

/* Notes the workspace's HEAD in the review, since the host may move it later. */
void review_head_record(const struct review *review);

/* The caller owns the ids. Either is NULL for a branch with no commit. */
struct review_head {
    char *start;
    char *end;
    char *ref;  /* the branch that the box ended on, or NULL */
    bool known; /* `start` was recorded, and is not merely the host's HEAD now */
};

/* The review's changes must have been found, in a workspace that is a repository. */
struct review_head review_head_find(const struct review *review);
