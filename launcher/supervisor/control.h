/* SPDX-License-Identifier: MIT */
/* The server of a run's control socket. proto/control_proto.h has the protocol. */
#pragma once

#include "policy/policy.h"

/*
 * `stop` gets the exit status that a stop request stands for. If the socket cannot be made, the
 * user is told and the run goes on, unless it needs answers to --ask.
 */
void control_open(const struct policy *policy, void (*stop)(int status));
void control_close(void);
