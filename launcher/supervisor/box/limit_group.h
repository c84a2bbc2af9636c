/* SPDX-License-Identifier: MIT */
/* The cgroup that enforces --memory and --cpus. Without those options each call does nothing. */
#pragma once

#include <sys/types.h>

#include "policy/policy.h"

/* Asks the system's systemd for a scope if one will be needed. Only root may, so it comes first. */
void limit_group_reserve(const struct arguments *arguments);
/* Makes the group, or dies with the fix. Call it before starting any process that should stay. */
void limit_group_open(const struct policy *policy);
/* Whether the policy has a limit that takes a cgroup. */
bool limit_group_is_wanted(const struct policy *policy);
/* The group's folder, or NULL if there is none. The caller owns it. */
char *limit_group_path(void);
/* Moves the box's init into the group, or dies. It must come before identity_settle(). */
void limit_group_admit(pid_t init);
/* How many processes the kernel has killed to keep the box within --memory. */
uint64_t limit_group_memory_kills(void);
/* Removes the group once the box has ended. That also happens if the caller is killed. */
void limit_group_close(void);
