/* Carries out the plan's list of mounts. */
#pragma once

#include "plan/plan.h"

/* O_PATH descriptors, which the caller owns. */
struct rootfs {
    int root;
    int home;  /* the private one, whatever covers it */
    int notes; /* a writable view of PLAN_RUN_DIR */
};

/* Whether init cannot reach the entry's source, so that the supervisor opens it. */
bool rootfs_needs_supervisor(const struct plan *plan, const struct mount *mount);
/* For the supervisor: a detached copy of such a source, for the user namespace `users`; or dies. */
int rootfs_open_shifted(const struct plan *plan, const struct mount *mount, int users);

/*
 * For init: builds the root and enters it, or dies. `next_source` yields the supervisor's copies,
 * in the plan's order.
 */
struct rootfs rootfs_build(const struct plan *plan, int (*next_source)(void));
