/* The keys with which a profile fits a run to its agent. See options.c for their form. */
#pragma once

#include "policy/policy.h"
#include "proto/settings_proto.h"

/* Whether the command has the profile's name, and so is the agent itself. */
bool agent_is_command(const struct policy *policy);
/* Puts words after the command's name, if that is the profile's. */
bool agent_arguments(struct policy *policy, const struct line *line, struct error *error);
/* Watches each workspace file whose path is a word in the file that the line names. */
bool agent_watch_named(struct policy *policy, const struct line *line, struct error *error);
/* Only checks the line, which the private home reads with agent_read_default(). */
bool agent_json_default(struct policy *policy, const struct line *line, struct error *error);

/* The text of such a line's object, or NULL. The caller owns `path`, which is absolute. */
const char *agent_read_default(const struct line *line, char **path);

/*
 * Has the scanner parse an agent's settings, which a box may have written, and appends them to
 * `list`. False if they are not valid. Dies, naming `name`, if the scanner fails.
 */
bool agent_scan_settings(struct settings_request request, const char *name, settings *list);
/* Ends the scanner, which the first of those calls started and the others shared. */
void agent_scan_close(void);
