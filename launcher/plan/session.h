/* SPDX-License-Identifier: MIT */
/* Settles the user, the workspace and the policy, in the same way for a run and a subcommand. */
#pragma once

#include "host/identity.h"
#include "policy/policy.h"

/* Decides whom the process will run as, and changes nothing yet. */
const struct identity *session_identity(const struct arguments *arguments);
/* Drops root, if that was decided, and returns the workspace. Later calls only return that. */
const char *session_drop_root(const struct arguments *arguments);
/*
 * The same for a subcommand that takes no policy. It comes before any of the user's files is read.
 */
const char *session_enter(void);
/* Drops root likewise, and loads the policy that a run with these arguments would have. */
struct policy *session_policy(const struct arguments *arguments);
