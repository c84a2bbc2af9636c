/* Keeps the hook's maps in step with the policy, and records its refusals. Idle without a hook. */
#pragma once

#include "bpf/hook.h"
#include "policy/policy.h"

/* Each dies if a map cannot be written. `hook` may be NULL. */
void hookmaps_start(const struct policy *policy, struct hook *hook);
/* Call before the box is told the slot. */
void hookmaps_add_name(const struct policy *policy, unsigned slot);
void hookmaps_policy_changed(const struct policy *policy);
/* Takes the last refusals, and leaves the hook alone from then on. */
void hookmaps_finish(void);
