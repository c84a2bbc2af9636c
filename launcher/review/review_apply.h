/* SPDX-License-Identifier: MIT */
/* Carries a review's changes over to the host. */
#pragma once

#include "review/review_store.h"

/*
 * Carries out each change that is not protected, conflicts too; or dies. What can be foreseen fails
 * before anything has changed. After any failure, a new scan lists what is left to do.
 * It sets REVIEW_APPLYING, for the caller to clear.
 */
void review_apply(const struct review *review);
/* Removes the files that an `apply` had prepared when it was killed. */
void review_apply_tidy(const struct review *review);
