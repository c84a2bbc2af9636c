/* SPDX-License-Identifier: MIT */
/* The list of tiers. */
#pragma once

#include "tiers/gvisor/gvisor.h"
#include "tiers/process/process.h"
#include "tiers/vm/vm.h"

static inline const struct tier *tier_select(const struct policy *policy)
{
    if (policy->tier == TIER_VM)
        return &tier_vm;
    if (policy->docker)
        die_with_fix(error_of("--docker needs a kernel of the box's own"), "add --tier vm");
    return policy->tier == TIER_GVISOR ? &tier_gvisor : &tier_process;
}
