/* SPDX-License-Identifier: MIT */
/* The list of tiers. */
#pragma once

#include "base/text.h"
#include "policy/options.h"
#include "tiers/gvisor/gvisor.h"
#include "tiers/process/process.h"
#include "tiers/vm/vm.h"

static inline const struct tier *tier_select(const struct policy *policy)
{
    if (policy->tier == TIER_VM)
        return &tier_vm;
    if (policy->docker)
        die_with_fix(error_of("--docker needs a kernel of the box's own"), "add --tier vm");
    /* In a file, these say how to boot a machine if one is asked for. */
    vec_each (line, &policy->lines)
        if (line->layer == LAYER_COMMAND_LINE && string_after(line->option->name, "vm-") &&
            !policy_last_line(&policy->lines, 1, "tier"))
            die_with_fix(error_of("--%s alone starts no virtual machine", line->option->name),
                         "add --tier vm");
    return policy->tier == TIER_GVISOR ? &tier_gvisor : &tier_process;
}
