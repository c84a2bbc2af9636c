/* SPDX-License-Identifier: MIT */
/*
 * The credentials of the workspace's remotes, as the inspector's secrets. git's credential helpers
 * are asked only when a server demands a login, and again when their answer is five minutes old.
 */
#pragma once

#include "plan/remote.h"
#include "supervisor/inspect/inspect_secrets.h"

/* Hands the remote's placeholders to the inspector; or dies. */
void push_login_add(const struct remote *remote);
/* The remote to which one of the inspector's secrets belongs, or NULL. */
const struct remote *push_login_owner(const struct inspect_secret *secret);
/* Ends any helper that is running. */
void push_login_finish(void);
