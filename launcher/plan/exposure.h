/* SPDX-License-Identifier: MIT */
/*
 * Judges host paths that agentjail finds for itself, by following PATH or a link, and that the user
 * therefore never asked to show.
 */
#pragma once

#include "base/path.h"
#include "plan/plan.h"

/* Whether `path`, as spelled, lies in something that the policy lists under `kind`. */
bool exposure_is_listed(const struct plan *plan, const char *path, enum path_kind kind);
/* Whether what a walk reached may be shown: no box led the walk there, it is no secret, and it is
 * not too wide a folder. */
bool exposure_allows(const struct plan *plan, const struct path_walk *walk);

/* Makes the host's `path` readable at `place` in the box, if that is allowed. True if it now is. */
bool exposure_show(struct plan *plan, const char *path, const char *place,
                   enum mount_purpose purpose, const char *origin);

/* Joins two paths, taking ".." by its spelling, and spells the home as the box's mounts do. */
char *exposure_place(const struct plan *plan, const char *folder, const char *path);
/* Where the link `name` in `dir` points, if `dir` is seen at `folder`; or NULL. */
char *exposure_link_place(const struct plan *plan, int dir, const char *folder, const char *name);
