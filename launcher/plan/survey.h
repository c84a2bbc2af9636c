/* SPDX-License-Identifier: MIT */
/*
 * Has the scanner read git's files for the plan. The same process later takes the baseline and does
 * the audit. Each function dies if the scanner fails.
 */
#pragma once

#include "host/scan.h"
#include "plan/plan.h"
#include "proto/audit_proto.h"

/* The run's one scanner. */
struct scan *survey_scanner(void);
/* Puts another in its place, for a path that is shared later. NULL brings the run's own back. */
void survey_use(struct scan *other);
/* Ends its process. */
void survey_close(void);

/* Mounts the workspace's git folders that lie outside it, as a linked worktree's do. */
void survey_plan_repository(struct plan *plan);
/* From then on: the canonical folder that the workspace's .git is or points to, or NULL. */
const char *survey_git_folder(void);

/* Starts the survey, once every writable mount is planned. `answer` is as in struct scan_job. */
void survey_begin(const struct plan *plan,
                  char *(*answer)(const struct scanner_question *question));
/* Waits for it, and visits each path that decides what git runs. */
void survey_finish(void (*visit)(const struct git_path *found, void *context), void *context);
/* From then until the scanner's next job: the user's git files, as far as they may enter. */
const struct git_user *survey_git_user(void);
