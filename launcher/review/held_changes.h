/* SPDX-License-Identifier: MIT */
/* Has the scanner compare held paths with the host, and checks what it returns. */
#pragma once

#include "review/held_store.h"

/* Each of these needs the store's lock. */

/*
 * Fills in each root's changes and stores its base. `is_interrupted` is as in struct scan_job, and
 * is set by a run alone, which takes smaller limits. On failure, see `scanner->error`.
 */
bool held_changes_find(struct held_store *store, struct scan *scanner,
                       bool (*is_interrupted)(uint64_t began));
/* The two halves of that, for a caller that polls the scanner in between. */
void held_changes_begin(const struct held_store *store, struct scan *scanner, bool for_run,
                        bool (*is_interrupted)(uint64_t began));
bool held_changes_take(struct held_store *store, struct scan *scanner);
/*
 * Updates a root's copy where only the host has changed. It also takes back the held changes that
 * `discarded` selects, unless that is NULL. Returns how many it wrote, or -1 with errno.
 */
long held_changes_follow(const struct held_root *root, const strings *discarded, bool alone);
/* Whether a root has a held change, or may have. */
bool held_changes_wait_in(const struct held_root *root);
/* Deletes the store of a workspace that is gone, unless it has a change or may have. Takes the
 * lock. */
void held_changes_drop_if_none(const char *workspace);
/* Makes `store->review.changes` the held changes that `paths` selects, and adds them to `items`. */
void held_changes_list(struct held_store *store, const strings *paths, held_items *items);
/* Why a root was not compared, to follow its name. */
const char *held_changes_fault(const struct held_root *root);
