/* SPDX-License-Identifier: MIT */
/*
 * Finds the workspace's remotes for --push. The user's own git is asked once, before the box
 * exists, so nothing that the box changes counts.
 */
#pragma once

#include "plan/remote.h"

/* Finds them if the policy has --push, and adds the rules for those that use HTTP; or dies. */
void remotes_find(struct policy *policy);
const struct remotes *remotes_get(void);
