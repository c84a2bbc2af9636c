/* SPDX-License-Identifier: MIT */
/*
 * The way into the log for refused lookups and connections. A flood costs bounded memory and few
 * lines: repeated refusals are folded into a `count`, and so are too many different ones.
 */
#pragma once

#include "supervisor/events/event.h"

void fold_take(const struct event *refusal);
/* Writes the counts that are still held back. */
void fold_flush(void);
