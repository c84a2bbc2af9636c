/* SPDX-License-Identifier: MIT */
/* Which of a workspace's pending reviews a command means, and how the others are kept in view. */
#pragma once

#include "review/review_store.h"

enum review_state {
    REVIEW_IS_EMPTY,
    REVIEW_IS_WITHHELD, /* it is applied, but for what is protected */
    REVIEW_IS_WAITING,
    REVIEW_IS_INTERRUPTED, /* an `apply` has begun and not ended */
};

enum review_state review_state_of(const struct review *review);
/* Whether it is empty and a later one has ended, so that only its id names it. */
bool review_pending_is_replaced(const struct review *review);

/* The pending reviews of all workspaces. They are listed once. */
const reviews *review_pending(void);
/* What `command` takes if it is given no id, where `newest` is the workspace's newest; or dies. */
struct review *review_pending_default(const char *command, struct review *newest);
/*
 * Sets REVIEW_PASSED on the others, so that if a command is cut short at its end, a rerun does not
 * go on to one of them. Returns those that it has flagged, with errno 0 if it failed for none.
 */
reviews review_pending_pass_over(const struct review *review);
/* Reports the others that wait, so that none goes unnoticed behind `review`. */
void review_pending_report_others(const struct review *review);

/* The runs that went on with a review under --from. The caller owns the list. */
strings review_pending_runs(const struct review *review);
bool review_pending_add_run(const struct review *review, const char *run);
/* When its last run began. */
struct timespec review_pending_latest(const struct review *review);
bool review_pending_is_newer(const struct review *a, const struct review *b);
