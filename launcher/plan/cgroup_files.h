/* SPDX-License-Identifier: MIT */
/* Shows the box its own cgroup, read-only. Java, Node, Rust and .NET size themselves by it. */
#pragma once

#include "plan/plan.h"

/* `limited` is the folder of the group that holds --memory and --cpus, or NULL. */
void cgroup_files_plan(struct plan *plan, const char *limited);
