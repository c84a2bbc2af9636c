/* SPDX-License-Identifier: MIT */
/* The sink that counts refusals and troubles, for the exit summary and for the box to read. */
#pragma once

#include "supervisor/events/event.h"

void summary_take(const struct event *event);
/* Prints the troubles, and unless `quiet` the refusals. True if one of those was neither muted nor
 * an unlisted port of localhost. */
bool summary_report(const char *run, bool quiet);

/* Adds the latest refusals and troubles, a line each, oldest first. */
void summary_describe_latest(struct text *out);
/* Whether the last event that was taken added a line to those, and not merely to a count. */
bool summary_last_was_new(void);
