/* SPDX-License-Identifier: MIT */
/* What a container's defaults keep a box from doing, and the settings that permit it. */
#pragma once

#include "base/report.h"

/* Whether an engine's default AppArmor profile confines this process. */
bool container_has_default_apparmor(void);
bool container_masks_proc(void);
bool container_is_podman(void);
/* Whether this process is in a box, whose filter needs another remedy. */
bool container_is_box(void);
/* Fails if a seccomp filter forbids what the gateway needs in order to confine itself. */
bool container_permits_helpers(struct error *error);

/*
 * Sets `error` to `what`, with a fix that names all that this container lacks, so that one change
 * is enough. `by_seccomp` says that a filter is known to be in the way. Returns false.
 */
bool container_blame(struct error *error, struct error what, bool by_seccomp);
/* How to give the container a /proc with no masks, as a phrase. */
const char *container_unmask_advice(void);
