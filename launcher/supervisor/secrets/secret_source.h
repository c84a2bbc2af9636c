/* SPDX-License-Identifier: MIT */
/* Reads the values that exist before the run, and removes them from all that the box inherits. */
#pragma once

#include "policy/policy.h"
#include "policy/secret.h"

/* The value of a secret that no command mints, for the caller to wipe; or dies. */
char *secret_source_read(struct secret *secret);
/*
 * Replaces the value with the placeholder in the caller's environment, the policy and the command's
 * arguments, and overwrites the old bytes. The policy then gives the box the placeholder as $NAME.
 */
void secret_source_scrub(struct policy *policy, const struct secret *secret, const char *value);
/* The canonical paths of the policy's login files that contain `value`. The caller owns them. */
strings secret_source_find_in_logins(const struct policy *policy, const char *value);
