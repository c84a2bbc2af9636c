/* SPDX-License-Identifier: MIT */
/* What the user's git sends to a remote over HTTP in order to sign in. */
#pragma once

#include "plan/git_query.h"
#include "plan/remote.h"

/* Fills in the remote's `subject` and `secrets`. `login` is from its URL, or NULL. */
void remote_login_find(const struct policy *policy, const struct git_answers *answers,
                       const char *login, struct remote *remote);
/* Fills in `box_settings` and `resets_helpers`. */
void remote_login_pass_settings(const struct git_answers *answers, struct remotes *remotes);
