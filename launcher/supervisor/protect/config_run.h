/* SPDX-License-Identifier: MIT */
/* A run's private git configs: it brings the host's changes in, and carries harmless ones out. */
#pragma once

#include "plan/plan.h"

/* Makes the copies or brings them up to date; or dies. It uses the survey's scanner. */
void config_run_prepare(const struct plan *plan);
/* Does that again soon, since the host has replaced a real file. */
void config_run_refresh(void);
/* Carries what is harmless, and holds the rest. The box has ended. */
void config_run_finish(void);
/* Whether that left an unreadable copy in the store, for the user to look at. */
bool config_run_set_one_aside(void);
/* Whether `path` is a worktree's config with nothing but harmless settings. */
bool config_run_is_harmless(const char *path);
