/* SPDX-License-Identifier: MIT */
/* Keeps the hook's maps in step with the policy, and emits its refusals. Idle without a hook. */
#pragma once

#include "bpf/hook.h"
#include "policy/policy.h"

/* Fills the maps; or dies. `hook` may be NULL. */
void hookmaps_start(const struct policy *policy, struct hook *hook);
/* These write one name's ports, or all of the policy. A write may still be under way afterwards. */
bool hookmaps_add_name(unsigned slot, struct error *error);
bool hookmaps_update(struct error *error);

struct hookmaps_wait {
    void (*done)(struct hookmaps_wait *wait, const struct error *failure);
};

/* Calls `done` once the writes so far have reached the kernel: usually before it returns. */
void hookmaps_await(struct hookmaps_wait *wait);
/* Takes the last refusals, forgets those who wait, and leaves the hook alone from then on. */
void hookmaps_finish(void);
