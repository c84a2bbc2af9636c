/* SPDX-License-Identifier: MIT */
/* Findings about protected paths: `guard` events in the log, and lines in the exit summary. */
#pragma once

#include "base/memory.h"

/* Logs an event alone. */
void findings_log(const char *path, const char *action);
void findings_log_reason(const char *path, const char *action, const char *reason);
/* Logs it with a reason, and keeps it for the summary. Only the first for each path counts. */
void findings_add(const char *path, const char *action, const char *format, ...) PRINTF_LIKE(3, 4);
/* Whether the box is known or feared to have changed a held, protected or watched path. */
bool findings_any_change(void);
void findings_print(const char *workspace);
