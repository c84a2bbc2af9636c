/* SPDX-License-Identifier: MIT */
/* The box's README and `denied`, by which an agent tells a refusal from a broken network. */
#pragma once

#include "policy/policy.h"
#include "supervisor/events/event.h"

/* Writes both into the folder open at `folder`; or dies. */
void run_dir_start(const struct policy *policy, int folder);
void run_dir_policy_changed(void);
/* The sink for `denied`. It must follow summary_take(), whose list the file shows. */
void run_dir_take(const struct event *event);
/* Brings `denied` up to date. Call it before the box can learn of a refusal. */
void run_dir_flush(void);
