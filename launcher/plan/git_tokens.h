/* SPDX-License-Identifier: MIT */
/*
 * Brokers the credentials in a repository's config: an extraHeader, as CI checkouts leave, and a
 * token in a remote's URL. The private copy lacks them, and all of a workspace's boxes share that.
 * So each box gets its placeholders as headers in its own global settings.
 */
#pragma once

#include "plan/plan.h"

/* It comes after git_private_plan(). */
void git_tokens_plan(struct plan *plan);
/* Whether the box's git has a placeholder for a host. */
bool git_tokens_cover(const struct policy *policy, const char *host);
