/* Takes the values that exist before the run, and clears them from all that the box inherits. */
#pragma once

#include "plan/plan.h"
#include "policy/secret.h"

/* The value of a secret that no command mints, for the caller to wipe; or dies. */
char *secret_source_read(struct secret *secret);

/*
 * Puts the placeholder wherever the value is in the box's variables, the command's arguments and
 * the caller's environment, and overwrites the old bytes.
 */
void secret_source_scrub(struct plan *plan, const struct secret *secret, const char *value);
/*
 * Whether this is a profile's secret and the user is also signed in, so that the agent may send
 * either. Dies if the user asked for the secret, and a login would show its value to the box.
 */
bool secret_source_check_logins(const struct plan *plan, const struct secret *secret,
                                const char *value);
