/* SPDX-License-Identifier: MIT */
/*
 * --from: a new run takes up a pending review. The review keeps its id and its start, so to `apply`
 * its runs are one long run.
 */
#pragma once

#include "review/review_store.h"

/* Finds and locks the review with this id or prefix, or for "last" the newest; or dies. */
struct review *review_continue_claim(const char *wanted, const char *workspace);
/* Readies it for the run `run`, whose layers have `roots`, and whose marks it gains; or dies. */
void review_continue_begin(struct review *review, const char *run, const strings *roots,
                           const mark_list *marks);
