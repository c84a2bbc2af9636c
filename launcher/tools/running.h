/* SPDX-License-Identifier: MIT */
/* What `ps`, `stop`, `allow` and `deny` do to running boxes. `run` is as for client_choose(). */
#pragma once

#include <jansson.h>

#include "base/memory.h"

/* An array of each box's status, oldest first. The caller owns it. */
json_t *running_list(void);
/* Returns the run's id once it has ended and its log is complete; or dies. */
const char *running_stop(const char *run);
/* Adds the line "OPTION = RULES" to a run, or dies. Returns a sentence that the caller owns. */
char *running_add_rules(const char *run, const char *option, const char *rules);
/* Publishes "[HOSTPORT:]PORT", and returns a line that says so. The caller owns it. */
char *running_publish(const char *run, const char *port);
/* Shares a path, and returns unescaped lines that say how. The caller owns them. */
strings running_share(const char *run, const char *path, bool writable);
/* Has the box get ready to run `command`, and returns the channel of proto/exec_proto.h. `raw`
 * tells whether the box has --terminal raw. */
int running_open_channel(const char *run, char *const *command, bool *raw);
