/* SPDX-License-Identifier: MIT */
/*
 * A --review run, whose workspace is copy-on-write. Without that option each of these does nothing.
 */
#pragma once

#include "plan/plan.h"

/* Makes the review's folder as the plan describes it, and starts to list the host; or dies. */
void review_prepare(const struct plan *plan);
/* Just before the command starts: stores that list, or dies. */
void review_start(void);
/* The box has ended: records the review's base, and says what waits. */
void review_finish(void);

/* Under --from, takes up the pending review, before the plan is made; or dies. */
void review_choose_earlier(const struct policy *policy);
/* The id of the run's review, or NULL. */
const char *review_id(void);
