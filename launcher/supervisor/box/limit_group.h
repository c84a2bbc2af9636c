/* The cgroup that enforces --memory and --cpus. Without those options each call does nothing. */
#pragma once

#include <sys/types.h>

#include "policy/policy.h"

/* Before root is given up, and with it the right to ask the system's systemd for a scope. */
void limit_group_reserve(const struct arguments *arguments);
/* Makes the group, or dies with the fix. Call it before starting any process that should stay. */
void limit_group_open(const struct policy *policy);
/* Moves in the box's init, which has started nothing yet; or dies. Before identity_settle(). */
void limit_group_admit(pid_t init);
/* How many processes the kernel has killed to keep the box within --memory. */
uint64_t limit_group_memory_kills(void);
/* Once the box has ended: removes what was made. That also happens if the caller is killed. */
void limit_group_close(void);
