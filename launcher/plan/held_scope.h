/* SPDX-License-Identifier: MIT */
/*
 * Whose held files and git settings this process works on. Plain boxes share the workspace's. Each
 * review has its own, since reviews could pass messages through shared ones. They are kept beside
 * the workspace's and not in the review, so that they outlast its `apply`.
 */
#pragma once

#include "base/memory.h"

/* Chooses a review by its id, or for NULL the workspace, which is the default. */
void held_scope_choose(const char *review);
const char *held_scope(void);
/* What names the chosen scope after `diff`, `apply` or `discard`. */
const char *held_scope_words(void);

/* The canonical path of the store `name` of a review, or for NULL of the workspace. Owned. */
char *held_scope_path(const char *workspace, const char *review, const char *name);
/* The reviews that have stores. The caller owns them. */
strings held_scope_list(const char *workspace);
/* Deletes the stores of the chosen review, which no box may be using. */
void held_scope_remove(const char *workspace);
