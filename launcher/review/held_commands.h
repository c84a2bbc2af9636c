/* SPDX-License-Identifier: MIT */
/*
 * What `diff`, `apply` and `discard` do with --held. Each reports on stderr, and dies on failure.
 */
#pragma once

#include "review/held_store.h"

/* The held changes of a workspace that a command works on. */
struct held_set {
    struct held_store store;
    strings paths; /* canonical; they select changes, and none selects all */
    held_items items;
};

/* Opens and locks the store. */
void held_set_open(struct held_set *set, const char *workspace);
/* Fills in `set->items`. */
void held_set_find(struct held_set *set);
/* Prints the changes as a patch, without the lock. False if the patch is not exact. */
bool held_set_print(struct held_set *set);
/* Applies what was found, as it was then. Returns how many conflicts it left, and names them. */
size_t held_set_apply(struct held_set *set, bool force);
/* Discards what was found. */
void held_set_discard(struct held_set *set);
/* Deletes every held file without reading any, so that it works on a damaged store too. */
void held_set_discard_unread(struct held_set *set);
