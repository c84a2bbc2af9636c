/* Keeps the shields up while the box runs, and names what they could not prevent. */
#pragma once

#include "supervisor/box/box.h"

/* Before the box is spawned, with the log open: tidies up after crashes, and places stand-ins. */
void guard_prepare(const struct plan *plan);
/* Once the root is built, before the command starts. */
void guard_start(const struct box_doors *doors);
/* The box has ended: audits, logs, prints, and removes the stand-ins. */
void guard_finish(void);
