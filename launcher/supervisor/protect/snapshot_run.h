/* SPDX-License-Identifier: MIT */
/* A run's steps for `agentjail undo`. They use the survey's scanner. */
#pragma once

#include "plan/plan.h"

/* Takes the snapshot, before any stub is placed. A failure is reported, or is fatal if the command
 * line asked for a snapshot. */
void snapshot_prepare(const struct plan *plan);
/* The command is about to start. */
void snapshot_start(void);
/* Lists the workspace once the box has ended, while the run's scanner is still there. */
void snapshot_list_end(void);
/* Stores how the run left the workspace, and reports great losses. All else has been tidied. */
void snapshot_finish(void);
