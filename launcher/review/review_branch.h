/* SPDX-License-Identifier: MIT */
/* Turns a review into a branch: the box's commits, and one more for what it did not commit. */
#pragma once

#include "review/review_store.h"

struct branch_result {
    size_t commits;
    size_t ignored;
    strings left_out;  /* "PATH (WHY)" for the work that the branch lacks */
    strings protected; /* the protected paths that the box's own commits change */
};

/*
 * Makes the branch, or dies. Nothing of the repository changes but its objects and that ref. The
 * review must be locked, with its changes found. With `force`, files that need a filter are left
 * out.
 */
struct branch_result review_branch_make(const struct review *review, const char *name, bool force);
