/* SPDX-License-Identifier: MIT */
/* The part of a plan that gives each held path its private copy. */
#pragma once

#include "plan/protect.h"
#include "proto/held_proto.h"

/*
 * An empty, ignored folder in each held folder of a work tree. `git clean` and `git stash -u` fail
 * on an untracked mount point, unless it holds something that they must keep.
 */
#define HELD_KEEPER ".agentjail-keep"

#define HELD_STORE "held"

enum mount_point_kind {
    POINT_FOLDER,
    POINT_FILE,
};

/* What a copy must have, for a protection inside it to be mounted on. */
struct mount_point {
    char *path; /* as on the host */
    enum mount_point_kind kind;
};

struct held_entry {
    struct held_path held;
    VEC(struct mount_point) points;
};

struct held_plan {
    VEC(struct held_entry) entries;
};

/* The canonical folder of the chosen scope's held changes. The caller owns it. */
char *held_plan_store(const char *workspace);
/* Adds the copies' mounts, once the protections are planned. `explain` gets none. */
void held_plan(struct plan *plan);
/*
 * Makes a held path read-only, because no copy of it can be made. This is the one change that a
 * finished plan takes, and only before the box is built.
 */
void held_plan_give_up(const struct plan *plan, const struct held_path *held);
