/* SPDX-License-Identifier: MIT */
/*
 * --push over ssh. The user's own ssh runs outside the box, with a command line that agentjail
 * writes: git's fetch or push, for one of the workspace's remotes. A confined relay, one for each
 * connection, reads what the box sends (git_ssh/relay.c). No key and no agent enters the box.
 */
#pragma once

#include "policy/policy.h"

/* Listens in the box's run folder, which is open at `run_dir`, if a remote uses ssh; or dies. */
void push_ssh_start(const struct policy *policy, int run_dir);
/* Ends every relay and every ssh. */
void push_ssh_finish(void);
