/* Totals for each host and the latest events, kept for whoever comes to watch. Bounded. */
#pragma once

#include "base/text.h"
#include "policy/ruleset.h"

/* Each event becomes a line of JSON for `listener`, which is NULL while nobody watches. */
void activity_listen(void (*listener)(const struct text *line));

void activity_connected(struct destination to);
/* `error` is NULL for an ordinary end. */
void activity_closed(struct destination to, uint64_t out, uint64_t in, const char *error);
void activity_refused(const char *host, const char *subject, const char *reason);
void activity_changed(const char *change);

/* Adds the lines that bring a new watcher up to date. */
void activity_replay(struct text *out);
