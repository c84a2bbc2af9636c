/* SPDX-License-Identifier: MIT */
/* Keeps the protections mounted while the box runs, and reports what they could not prevent. */
#pragma once

#include "supervisor/box/box.h"

/* Before the box is spawned, with the log open: tidies up after crashes, and places stubs. */
void remount_prepare(const struct plan *plan);
/* Once the root is built, before the command starts. */
void remount_start(const struct box_fds *box_fds);

/* Before a share is mounted: places its stubs, and takes its baseline. One at a time. */
bool remount_add(const struct plan *share, struct error *error);
/* It is mounted. True if it has anything to guard, in which case it is kept for good. */
bool remount_guard(const struct plan *share);
/* Undoes remount_add(), if that has been called and remount_guard() has not kept the share. */
void remount_withdraw(const struct plan *share);

/* The box has ended: audits, logs, prints, and removes the stubs. */
void remount_finish(void);
