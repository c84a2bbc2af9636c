/* SPDX-License-Identifier: MIT */
/*
 * The folder of past runs. Each run has one file there: RUN.jsonl, which is its log, or RUN.link,
 * one line of JSON that says where --log sent it. A run holds a shared flock() on that file for
 * as long as it lasts.
 */
#pragma once

#include "policy/policy.h"

#define HISTORY_LOG ".jsonl"
#define HISTORY_LINK ".link"

enum {
    HISTORY_FORMAT = 1,
};

/* The folder's path, which lasts as long as the process. */
const char *history_folder(void);
/*
 * Records a run whose log has just had its first line, and at most once an hour removes the files
 * that keep-logs no longer wants. A failure does not stop the run.
 */
void history_add(const struct policy *policy, const char *run);
bool history_is_running(const char *run);
/* Only records where the --log of a run that never started is. */
void history_add_link(const struct policy *policy, const char *run);
