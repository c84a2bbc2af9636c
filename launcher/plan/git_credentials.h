/* SPDX-License-Identifier: MIT */
/* Has the box's git send placeholders: those of the run's secrets, and those of --push. */
#pragma once

#include "plan/plan.h"
#include "plan/remote.h"

/* Whether the user named a secret for the remote's host. git then signs in with that. */
bool git_credentials_has_secret(const struct policy *policy, const struct remote *remote);
/* Adds to the box's git `settings`, and mounts in `folder` what they need. */
void git_credentials_plan(struct plan *plan, const struct remotes *remotes, const char *folder,
                          struct text *settings);
/*
 * An empty helper in a repository's config drops the global ones, so there the helpers of the
 * user's secrets are named again after it. It comes after git_private_plan().
 */
void git_credentials_outlast_repository(struct plan *plan);
