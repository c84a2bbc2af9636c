/* SPDX-License-Identifier: MIT */
/* A run's steps for held paths. */
#pragma once

#include "plan/plan.h"

/*
 * Brings the private copies up to date. A path that cannot have one becomes read-only, and says so.
 */
void held_prepare(const struct plan *plan);
/* The command is about to start. Without this, the two calls below do nothing. */
void held_start(void);
/* Compares the copies once the box has ended, while the run's scanner is still there. */
void held_compare(void);
/* Logs and prints the held changes that no earlier run has announced. */
void held_report(void);
/* The workspace, if held_report() announced any and the run is not --quiet; otherwise NULL. */
const char *held_to_offer(void);
