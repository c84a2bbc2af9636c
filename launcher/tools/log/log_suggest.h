/* SPDX-License-Identifier: MIT */
/* The policy lines that would have allowed what a run was refused, or reached only through "*". */
#pragma once

#include "tools/log/log_entry.h"

void log_suggest_add(const struct entry *entry);
/* The same, and also the lines that allow what was reached, for a policy that stands alone. */
void log_suggest_cover(const struct entry *entry);
/* Adds the lines to `out`, each once. */
void log_suggest_format(struct text *out, bool json);
/* Reports on stderr the refusals that no line should allow. */
void log_suggest_warn(void);
