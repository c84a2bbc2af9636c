/* SPDX-License-Identifier: MIT */
/* The tightest rule that would let a refused lookup or connection through. */
#pragma once

#include "policy/policy.h"

struct suggestion {
    const char *option;   /* "allow" or "allow-private" */
    char *rule;           /* the caller owns it; NULL if any rule would be refused in turn */
    const char *obstacle; /* if there is none: why, where that is not the usual reason */
};

/*
 * No name is resolved. The first call for a name runs agentjail-registries, and serves only what
 * is urgent meanwhile; see loop_await().
 */
struct suggestion suggest_for(const struct policy *policy, struct destination to);
/* Whether suggest_for() could have given `rule` as a preset, or a list of them. */
bool suggest_is_preset(const char *rule);
