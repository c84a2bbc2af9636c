/* SPDX-License-Identifier: MIT */
/* Adds a share's mounts to the mount namespace of a running box. */
#pragma once

#include "tiers/tier.h"

/*
 * For a child of the supervisor, which ends up in the box's namespaces; it dies on failure. The
 * result is whether each of the share's symlinks is in place.
 */
bool share_mount(const struct tier_box *box, const struct plan *share);
