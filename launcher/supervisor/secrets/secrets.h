/* SPDX-License-Identifier: MIT */
/*
 * The life of a run's secrets: minted, handed to the inspector, expired, minted again and revoked.
 * No process that the supervisor forks later has a value.
 */
#pragma once

#include "plan/plan.h"

/*
 * Gets each first value, and puts its placeholder into the policy; or dies. Call it after
 * loop_init(), before the plan is made, and before anything else forks or copies the environment.
 */
void secrets_prepare(struct policy *policy);
/* Takes those that planning found, and checks all against the box's logins and folders; or dies. */
void secrets_check(const struct plan *plan);
/* Tells the keepers of one more path that the box can write, so that they run nothing from it. */
void secrets_note_writable(const char *path);
/* Hands over the found secrets that still wait, if the rules now call for the inspector. */
void secrets_wake(const struct policy *policy);
/* Call it once the log has its first line. */
void secrets_start(void);
/* Begins to revoke the values. */
void secrets_revoke(void);
/* Revokes the values, and waits for that. If the wait is interrupted, the keepers go on alone. */
void secrets_finish(void);
