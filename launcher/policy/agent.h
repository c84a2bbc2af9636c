/* The keys with which a profile fits a run to its agent. See options.h for their form. */
#pragma once

#include "policy/policy.h"

/* Puts words after the command's name, if that is the profile's. */
bool agent_arguments(struct policy *policy, const struct line *line, struct error *error);
/* Watches each file of the workspace that a word in the line's file is the path of. */
bool agent_watch_named(struct policy *policy, const struct line *line, struct error *error);
/* Only checks the line, which the private home reads with agent_read_default(). */
bool agent_json_default(struct policy *policy, const struct line *line, struct error *error);

/* The text of such a line's object, or NULL. The caller owns `path`, the file's absolute path. */
const char *agent_read_default(const struct line *line, char **path);
