/* SPDX-License-Identifier: MIT */
/*
 * --proc host. The kernel mounts no new /proc in a user namespace while parts of the present one
 * are masked, so the box gets a copy of that one. It lists the processes outside the box too.
 */
#pragma once

/* Returns a read-only copy of the caller's /proc with its masks, not yet attached; or dies. */
int host_proc_clone(void);
/* In the attached copy, covers every other process's folder with an empty one; or dies. */
void host_proc_cover(int proc, int stage);
