/* The list of tiers. */
#pragma once

#include "tiers/gvisor/gvisor.h"
#include "tiers/process/process.h"

static inline const struct tier *tier_select(const struct policy *policy)
{
    return policy->tier == TIER_GVISOR ? &tier_gvisor : &tier_process;
}
