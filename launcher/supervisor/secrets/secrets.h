/*
 * The life of a run's secrets: minted, handed to the inspector, expired, minted again and revoked.
 * The supervisor keeps no value, so neither does any process that it forks later.
 */
#pragma once

#include "plan/plan.h"

/*
 * Gets each first value, and puts its placeholder into the policy; or dies. Call it after
 * loop_init(), before the plan is made, and before anything else forks or copies the environment.
 */
void secrets_prepare(struct policy *policy);
/* Checks the secrets against the box's logins and writable folders; or dies. */
void secrets_check(const struct plan *plan);
/* Call it once the log has its first line. */
void secrets_start(void);
/* Begins to revoke the values. */
void secrets_revoke(void);
/* Revokes the values, and waits for that. If the wait is interrupted, the keepers go on alone. */
void secrets_finish(void);
