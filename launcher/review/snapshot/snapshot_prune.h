/* SPDX-License-Identifier: MIT */
/* Bounds the room that snapshots take. docs/undo.md gives the rule. */
#pragma once

#include "review/snapshot/snapshot_store.h"

/* Deletes the records that the rule drops, and the copies that no list names. Lock it TO_CHANGE. */
bool snapshot_prune(struct snapshot_store *store);
/* Locks and prunes, if enough has gathered and nobody else is at work. It is quick otherwise. */
void snapshot_prune_if_due(struct snapshot_store *store);
/* The same for the stores of other workspaces that have not been used for long. */
void snapshot_prune_idle(const char *except_workspace);
/* Deletes all records and copies, but for those of running boxes. Lock it TO_CHANGE. */
bool snapshot_prune_all(struct snapshot_store *store);
