/* SPDX-License-Identifier: MIT */
/* Brings the box's git objects to the host, without those that the host has already. */
#pragma once

#include "review/review_store.h"

/* Adds to the workspace's repository what the commit `tip` needs beyond `base`; or dies. */
void review_packs_fetch(const struct review *review, const char *tip, const char *base);
/*
 * After a `git gc`, the box's packs hold the whole repository. This adds only their new objects to
 * the host, and takes the packs out of the review's changes. Where that fails, they stay in.
 */
void review_packs_thin(struct review *review);
