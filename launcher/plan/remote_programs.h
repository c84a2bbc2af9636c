/* SPDX-License-Identifier: MIT */
/*
 * How the user's credential helpers and ssh are run for a remote. A box decides when they run, so
 * they get the settings as they were at the start, and nothing that leads into the workspace.
 */
#pragma once

#include "plan/git_query.h"
#include "plan/remote.h"

/* Fills in ssh's command and the environment. Dies if a box could have written what they run. */
void remote_programs_find(const struct git_answers *answers, struct remotes *remotes);
/* One of their files or folders that a box could change if it could write `path`; or NULL. */
const char *remote_programs_exposed_by(const char *path);
