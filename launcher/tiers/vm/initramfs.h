/* SPDX-License-Identifier: MIT */
/* The guest's initramfs: its init, and the drivers that the kernel has as modules. */
#pragma once

#include "base/text.h"

#define INITRAMFS_INIT "agentjail-vm-init"

/* Appends the archive for the kernel `release`, whose modules are in `folder`; or dies. */
void initramfs_make(const char *folder, const char *release, bool with_docker,
                    struct text *archive);
