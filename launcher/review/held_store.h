/* SPDX-License-Identifier: MIT */
/* A workspace's held files on disk. docs/review.md gives the format. */
#pragma once

#include "proto/held_proto.h"
#include "review/held_item.h"
#include "review/review_store.h"

/* The digests of the changes that runs have announced. */
#define HELD_TOLD "told"

/* One held path, and what the last comparison found in it. */
struct held_root {
    struct held_path held;
    enum held_fault fault;
    bool was_compared; /* without a fault, by this process */
    VEC(struct held_change) changes;
};

struct held_store {
    struct review review; /* the store as `diff` and `apply` take it: a layer for each root */
    VEC(struct held_root) roots;
    int lock;
    int boxes;
};

/* Opens the store, and makes it if `create` is set. False, with errno, on failure. */
bool held_store_open(struct held_store *store, const char *workspace, bool create);
/* Waits for the lock that is held to compare or change the store. False, with errno, on failure. */
bool held_store_lock(const struct held_store *store);
bool held_store_try_lock(const struct held_store *store);
void held_store_unlock(const struct held_store *store);
/* Whether no other box is using the store. Call it with the lock. */
bool held_store_is_alone(const struct held_store *store);
/* The same, for the stores of the workspace and of all its reviews. */
bool held_store_workspace_is_idle(const struct held_store *store);
/* Counts this process as a running box, until it exits or calls held_store_is_alone(). */
bool held_store_join(const struct held_store *store);

/*
 * Adds a root, making its folder and an empty copy if need be. Unless `alone`, it also keeps the
 * stored marks, on which other boxes have mounts. NULL, with errno, on failure.
 */
struct held_root *held_store_add(struct held_store *store, const struct held_path *held,
                                 bool alone);
/* Adds the marks of boxes that have started since. False if a record cannot be read. */
bool held_store_reload_marks(struct held_store *store);
/* Adds the stored roots that have not been added. False, with `error`, if one cannot be read. */
bool held_store_add_others(struct held_store *store, struct error *error);
/* Deletes the folder of one root, or for NULL of all. False, with errno, on failure. */
bool held_store_remove(const struct held_store *store, const struct held_root *root);
