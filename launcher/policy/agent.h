/* SPDX-License-Identifier: MIT */
/* The keys with which a profile fits a run to its agent. See options.c for their form. */
#pragma once

#include "policy/policy.h"

/* In a `resume` line, this follows the words that name a conversation. */
#define AGENT_RESUME_ID "ID or "

/* Whether the command has the profile's name, and so is the agent itself. */
bool agent_is_command(const struct policy *policy);
/* Puts words after the command's name, if that is the profile's. */
bool agent_arguments(struct policy *policy, const struct line *line, struct error *error);
/* Watches each workspace file whose path is a word in the file that the line names. */
bool agent_watch_named(struct policy *policy, const struct line *line, struct error *error);
/* These only check their lines, which plan/briefing.h and terminal/resume_hint.h read. */
value_parser agent_check_briefing;
value_parser agent_check_resume;
/* Only checks the line, which the private home reads with agent_read_default(). */
bool agent_json_default(struct policy *policy, const struct line *line, struct error *error);

/* The text of such a line's object, or NULL. The caller owns `path`, which is absolute. */
const char *agent_read_default(const struct line *line, char **path);
