/* SPDX-License-Identifier: MIT */
/* Reads the layers of policy files and the command line, and applies them in order. */
#pragma once

#include "policy/policy.h"

/* Returns the merged policy, or dies. `workspace` applies unless a line names another. */
struct policy *policy_load(const struct arguments *arguments, const char *workspace);
/* Loads only as much as sandbox_claims needs, for a profile that may be "none"; or dies. */
struct policy *policy_load_claims(const char *profile, const char *workspace);
/* Loads only the machine's locks; or dies. */
struct policy *policy_load_locks(const char *workspace);
/* After a failure: as much of the policy as was loaded, with where its log goes. It may be NULL. */
struct policy *policy_load_remains(const struct arguments *arguments);
