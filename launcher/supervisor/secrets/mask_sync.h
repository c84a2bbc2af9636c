/* SPDX-License-Identifier: MIT */
/*
 * Keeps each masked .env file and the box's copy of it in step while the box runs. Both are written
 * in place, since a rename would drop the mount that covers the real file, in every running box.
 */
#pragma once

#include "plan/plan.h"

/* `run_dir` is a writable view of PLAN_RUN_DIR. */
void mask_sync_start(const struct plan *plan, int run_dir);
/* Carries the last edits, once the box has ended. */
void mask_sync_finish(void);
