/* SPDX-License-Identifier: MIT */
/* Enforces --timeout, and tells the user and the log when a limit has ended something. */
#pragma once

#include "policy/policy.h"

/* Starts the timeout, which calls `stop`. It keeps running during the exit, to bound its waits. */
void limit_watch_start(const struct policy *policy, void (*stop)(int status));
/* Reports the limits that were reached. It must come before limit_group_close(). */
void limit_watch_finish(int status);
