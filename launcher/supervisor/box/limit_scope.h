/* SPDX-License-Identifier: MIT */
/* Gets a delegated cgroup from systemd. */
#pragma once

#include "base/report.h"

/* Whether the cgroup at this path is a systemd unit's, or was made by limit_scope_enter(). */
bool limit_scope_is_unit(const char *path);
bool limit_scope_is_ours(const char *path);
/*
 * Moves the caller into a new scope that is delegated to it: root's manager is the system's, and
 * anyone else's is their own. systemd removes the scope when its last process ends.
 */
bool limit_scope_enter(struct error *error);
