/* Keeps the protections up while the box runs, and names what they could not prevent. */
#pragma once

#include "supervisor/box/box.h"

/* Before the box is spawned, with the log open: tidies up after crashes, and places stand-ins. */
void remount_prepare(const struct plan *plan);
/* Once the root is built, before the command starts. */
void remount_start(const struct box_fds *box_fds);
/* The box has ended: audits, logs, prints, and removes the stand-ins. */
void remount_finish(void);
