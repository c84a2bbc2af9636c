/* SPDX-License-Identifier: MIT */
/*
 * Groups in the cgroup2 tree, by descriptor. Failures set errno unless they fill in an error.
 *
 * A group that agentjail makes is locked for as long as its maker lives, so one that is unlocked
 * and empty was left by a killed run.
 */
#pragma once

#include <sys/types.h>

#include "base/report.h"

struct cgroup {
    int parent; /* -1 if there is no group */
    int folder; /* holds the lock */
    char name[40];
};

#define CGROUP_NONE ((struct cgroup){.parent = -1, .folder = -1})

typedef VEC(pid_t) cgroup_pids;

/* The top of the tree as it is mounted here, or -1. */
int cgroup_open_tree(struct error *error);
/* The path of the group that `pid` is in, from "/"; or NULL. The caller owns it. */
char *cgroup_path_of(pid_t pid);
/* That group, or -1. */
int cgroup_open_of(pid_t pid, struct error *error);

/* The direct members, of which the caller frees `items`. Those in another pid namespace are 0. */
cgroup_pids cgroup_members(int folder);
bool cgroup_holds(int folder, pid_t pid);
/* Moves `pid` into the group, unless it is there. */
bool cgroup_adopt(int folder, pid_t pid);

/* Makes a child of `parent`, which stays the caller's. After a failure there is nothing to undo. */
bool cgroup_create(struct cgroup *cgroup, int parent);
/*
 * Removes the group, if there is one, with those beneath it. It kills nobody, and gives the members
 * half a minute to die.
 */
bool cgroup_remove(struct cgroup *cgroup);
/* Removes the children of `parent` that killed runs have left, as far as the caller may. */
void cgroup_sweep(int parent);
