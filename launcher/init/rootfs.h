/* SPDX-License-Identifier: MIT */
/* Builds the box's root from the plan's list of mounts. */
#pragma once

#include "plan/plan.h"

/* O_PATH descriptors, which the caller owns. */
struct rootfs {
    int root;
    int home;    /* the private home, even if another mount covers it */
    int run_dir; /* a writable view of PLAN_RUN_DIR */
};

/* Whether init cannot reach the entry's source, so that the supervisor opens it. */
bool rootfs_needs_supervisor(const struct plan *plan, const struct mount *mount);
/* Whether the box gets the rights of root, as the owner, on such a source with this `mode`. */
bool rootfs_needs_idmap(const struct plan *plan, const struct mount *mount, mode_t mode);
/*
 * The supervisor calls this for such a source. It returns a detached copy of the mount, idmapped
 * for the user namespace `users` if need be; or dies.
 */
int rootfs_open_shifted(const struct plan *plan, const struct mount *mount, int users);

/*
 * Init calls this to build the root and enter it, or die. `next_source` returns the supervisor's
 * copies, in the plan's order.
 */
struct rootfs rootfs_build(const struct plan *plan, int (*next_source)(void));
