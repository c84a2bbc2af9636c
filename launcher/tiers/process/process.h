/* SPDX-License-Identifier: MIT */
/* The default tier, where the command is a child of init and shares the host's kernel. */
#pragma once

#include "tiers/tier.h"

extern const struct tier tier_process;
