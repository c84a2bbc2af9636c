/* SPDX-License-Identifier: MIT */
/* The sink for `watch`: totals for each host and the latest events, as lines of JSON. Bounded. */
#pragma once

#include "supervisor/events/event.h"

/* `listener` gets each new line, and is NULL while nobody watches. It may drop what is optional. */
void activity_listen(void (*listener)(const struct text *line, bool optional));
void activity_take(const struct event *event);
/* Whether a connection to `host` was allowed. */
bool activity_reached(const char *host);
/* Sends the listener a line that it should not miss. False if nobody watches. */
bool activity_send(const struct text *line);
/* Adds the lines that bring a new watcher up to date. */
void activity_replay(struct text *out);
