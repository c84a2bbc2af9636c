/* SPDX-License-Identifier: MIT */
/* A log's entries as the rows of a table. Its columns are fixed, so that it can be streamed. */
#pragma once

#include "tools/log/log_entry.h"

/* Adds a row, after any heading that is due. With a `width` of 0 a row is always one line. */
void log_rows_add(struct text *out, const struct entry *entry, size_t width);
