/* SPDX-License-Identifier: MIT */
/*
 * Has the scanner compare a review's layers with the host. The scanner is not trusted, so each
 * change is checked here, and it is this module that withholds protected paths.
 */
#pragma once

#include "review/review_store.h"

/* Starts to list the host for REVIEW_START; and waits for that list and stores it, or dies. */
void review_changes_begin_start(struct review *review);
void review_changes_store_start(struct review *review);
/*
 * Records the refs and indexes of two git folders anew in REVIEW_START, if there is one; or dies.
 */
void review_changes_restart_git(struct review *review, const char *git, const char *common);

/*
 * Fills in `review->changes`. If the review has no base yet and is locked, it stores one.
 * `is_interrupted` is as in struct scan_job. On failure, see `review->scanner.error`.
 */
bool review_changes_find(struct review *review, bool (*is_interrupted)(uint64_t began));
/* Both versions of a change that was found, until the next call; or dies. */
struct review_versions review_changes_read(struct review *review, const struct file_change *change);

/* Whether a change from the scanner may be believed. It withholds one that is protected. */
bool review_changes_admit(const struct review *review, struct file_change *change);

const struct review_layer *review_layer_of(const struct review *review,
                                           const struct file_change *change);
/* The change's path relative to its layer. */
const char *review_name_of(const struct review *review, const struct file_change *change);
/* How many are shown; with `withheld`, of those that are protected, and otherwise of the rest. */
size_t review_changes_count(const struct review *review, bool withheld);
/* Whether the host may run the file: it is watched, or is a new repository's settings or hook. */
bool review_runs_later(const struct review *review, const struct file_change *change);
