/* SPDX-License-Identifier: MIT */
/* Init applies these limits, which need no cgroup. */
#pragma once

#include "policy/policy.h"

/* The values of the tmpfs options "size" and "nr_inodes", for all private folders together. */
struct limits_tmpfs {
    char size[24];
    char inodes[24];
};

struct limits_tmpfs limits_tmpfs(const struct policy *policy);
/*
 * Applies --pids to the caller and its descendants, or dies. The caller must be in the box's user
 * namespace.
 */
void limits_cap_tasks(const struct policy *policy);
