/* What `ps`, `stop`, `allow` and `deny` do to running boxes. `run` is as for client_choose(). */
#pragma once

#include <jansson.h>

/* An array of each box's status, oldest first. The caller owns it. */
json_t *running_list(void);
/* Returns the run's id once it has ended and its log is complete; or dies. */
const char *running_stop(const char *run);
/* Adds the line "OPTION = RULES" to a run, or dies. Returns a sentence that the caller owns. */
char *running_add_rules(const char *run, const char *option, const char *rules);
