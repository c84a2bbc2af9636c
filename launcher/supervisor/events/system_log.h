/* SPDX-License-Identifier: MIT */
/* --syslog: a copy of each log line for the system's log. It never makes the run wait. */
#pragma once

#include "base/text.h"

/* Connects to the daemon. False, with errno, if none listens. */
bool system_log_open(void);
/* Sends or queues one JSON line. It does nothing unless the log is open. */
void system_log_add(const struct text *line);
/* Gives the daemon a moment to take what is queued, and reports what it never got. */
void system_log_close(void);
