/* SPDX-License-Identifier: MIT */
/*
 * What `diff`, `apply` and `discard` do to a review. Each reports on stderr, and dies on failure.
 */
#pragma once

#include "review/review_store.h"

/*
 * A box may leave a file that its owner cannot read, or a folder that its owner cannot write. In a
 * user namespace of their own, users pass over the modes of their own files, and of no others.
 */
void review_pass_over_own_modes(void);

/* Finds the changes for `diff`, and leaves the review unlocked. False if its run is still going. */
bool review_inspect(struct review *review);
/* Reports the changes that `apply` would withhold or refuse. */
void review_report_obstacles(const struct review *review);

/* Applies all that is not protected. With `force` it overwrites what the host has changed. */
void review_accept(struct review *review, bool force);
/*
 * Makes it a branch, and returns how many commits that has. The review ends, unless work is left.
 */
size_t review_accept_as_branch(struct review *review, const char *name, bool force);
/* With `force` it also discards a review that is partly applied. */
void review_discard(struct review *review, bool force);
