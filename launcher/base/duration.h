/* SPDX-License-Identifier: MIT */
/* Lengths of time as people type them. */
#pragma once

#include <stdint.h>

#include "base/report.h"

/* Parses "90s", "1.5h", "1h 30m", "250ms", "2 days" or plain seconds: from 1 ms to ten years. */
bool duration_parse(const char *text, uint64_t *milliseconds, struct error *error);
