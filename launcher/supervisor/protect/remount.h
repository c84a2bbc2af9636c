/* Keeps the protections mounted while the box runs, and reports what they could not prevent. */
#pragma once

#include "supervisor/box/box.h"

/* Before the box is spawned, with the log open: tidies up after crashes, and places stubs. */
void remount_prepare(const struct plan *plan);
/* Once the root is built, before the command starts. */
void remount_start(const struct box_fds *box_fds);
/* The box has ended: audits, logs, prints, and removes the stubs. */
void remount_finish(void);
