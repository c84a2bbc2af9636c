/* SPDX-License-Identifier: MIT */
/*
 * Chooses the nested filter for an agent whose own sandbox is on. The profile's lines say where the
 * agent looks, lowest precedence first. See agentjail.conf(5) for their form.
 */
#pragma once

#include "policy/policy.h"

/* The `detail` of each option. */
enum sandbox_line {
    SANDBOX_WORD,
    SANDBOX_KEY,
};

/* Only checks one of those lines. */
bool inner_sandbox_check(struct policy *policy, const struct line *line, struct error *error);
/* Once every line is applied: sets the policy's seccomp, sandbox_notice and sandbox_claims. */
void inner_sandbox_settle(struct policy *policy);
