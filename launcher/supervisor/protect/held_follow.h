/* SPDX-License-Identifier: MIT */
/* Brings the host's changes into the private copies while a box runs. */
#pragma once

#include "review/held_store.h"

void held_follow_start(struct held_store *store);
/* Calls `compared` after each comparison, with the store's lock. */
void held_follow_listen(void (*compared)(void));
/* Compares soon, since the box may have changed a copy. */
void held_follow_look(void);
/* Frees the lock for another process: a comparison that is under way starts again later. */
void held_follow_yield(void);
/* Drops any comparison that is under way, with its lock. */
void held_follow_stop(void);
