/* SPDX-License-Identifier: MIT */
/*
 * Keeps a dead NFS server or FUSE daemon from stalling a start. A system call that waits for one
 * cannot always be interrupted, not even by SIGKILL, so a child process makes the first call.
 */
#pragma once

#include <stdbool.h>

/*
 * Whether the canonical `path` lies on a mount that does not answer; errno is then ETIMEDOUT. Each
 * mount is probed and reported once. Those that hold the current folder or the home are never
 * given up on, since no run can do without them.
 */
bool stall_at(const char *path);
/* Whether there is any network, FUSE or automatic mount at all. */
bool stall_is_possible(void);
/*
 * Has another function probe a mount, in a process that cannot fork, and reads the mount table.
 * NULL says that no mount can stall.
 */
void stall_set_prober(bool (*other)(const char *folder));
