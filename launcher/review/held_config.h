/* SPDX-License-Identifier: MIT */
/* The git settings that a workspace's boxes changed, and that wait for `apply --held`. */
#pragma once

#include "review/held_item.h"

/* The caller has the store's lock for each of these but held_config_print(). */

/* Adds an item for each held setting, and remembers them for the calls below; or dies. */
void held_config_find(const char *workspace, held_items *items);
/* Prints what was found on stdout, as comments of a patch. */
void held_config_print(const strings *paths);
/* Applies exactly what was found in the files that `paths` selects. A conflict needs `force`. */
void held_config_apply(const strings *paths, bool force);
void held_config_discard(const strings *paths);
