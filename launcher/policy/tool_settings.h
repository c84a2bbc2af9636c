/* SPDX-License-Identifier: MIT */
/*
 * Gives a box the user's settings for a package manager although no preset names it, so that its
 * safety settings and its mirror hold. No host is allowed, and no credential is brokered.
 */
#pragma once

#include "policy/policy.h"

/* Call it once every line is applied. A run that is unlikely to install anything pays nothing. */
bool tool_settings_carry(struct policy *policy, struct error *error);
/* False for a command that has no network, and is not known to start a package manager. */
bool tool_settings_may_matter(const struct policy *policy);
