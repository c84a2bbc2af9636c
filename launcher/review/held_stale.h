/* SPDX-License-Identifier: MIT */
/*
 * git's version of a stale file (see plan/stale_list.h) is a held change. It waits in git's index.
 * A file is stale until it changes on the host, or the index has its contents again.
 */
#pragma once

#include "plan/stale_list.h"
#include "review/held_item.h"

enum stale_state {
    STALE_NO,      /* the file is as the index has it */
    STALE_YES,     /* it has the contents that the index had before, so git still has them */
    STALE_EDITED,  /* it has other contents */
    STALE_UNKNOWN, /* git failed, or one of the two is no plain file */
};

enum stale_state held_stale_state(const struct stale_file *file);
/* Drops the files that are stale no more from the workspace's list, and returns the rest. */
struct stale_list held_stale_prune(const char *workspace);

/* As in held_config.h. held_stale_apply() prints what it will write, and dies on failure. */
void held_stale_find(const char *workspace, held_items *items);
void held_stale_print(const strings *paths);
void held_stale_apply(const strings *paths);
void held_stale_discard(const strings *paths);
