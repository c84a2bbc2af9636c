/* SPDX-License-Identifier: MIT */
/* Passes the caller's ssh-agent into the box, under --ssh-agent. */
#pragma once

#include "plan/plan.h"

/* It dies if SSH_AUTH_SOCK does not name a socket of the user's. */
void ssh_agent_plan(struct plan *plan);
