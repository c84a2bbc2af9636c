/* SPDX-License-Identifier: MIT */
/* One of a profile's provider lines, as it applies to the agent's settings. */
#pragma once

#include "policy/agent_sources.h"
#include "policy/clauses.h"

#define PROVIDER_LOGIN "login:" /* starts a key that is a field of a login */

/* The `detail` of each option, in the order in which their lines apply. */
enum provider_line {
    PROVIDER_URL,     /* an address of the user's, without which the agent cannot work */
    PROVIDER_SERVICE, /* one that it can do without */
    PROVIDER_HOSTS,   /* hosts that the profile knows */
    PROVIDER_NEEDS,
};

struct provider_use {
    const struct agent_sources *sources;
    const struct line *line;
    const struct clauses *clauses;
    const char *argument; /* what {} stands for, in a line with "each" */
    char *cause;          /* the reference that made the line apply, or NULL */
    rule_list sites;      /* each like "https://api.example:443"; none for provider-needs */
};

/* Calls `visit` for each use of a line: none if a condition fails or its address is not set. */
void provider_use_each(const struct agent_sources *sources, const struct line *line,
                       void (*visit)(const struct provider_use *use, void *context), void *context);
/* Adds to the sources' keywords each setting that the line reads. */
void provider_use_note_keys(struct agent_sources *sources, const struct line *line);

/* The line's keys: the names of variables, and as `literals` those that a settings file holds. */
void provider_use_keys(const struct provider_use *use, strings *variables, settings *literals);
/* The credential in a header's value, which is its last word; NULL if the header has none. */
const char *provider_use_token(const char *header, const char *value);

/* The name of the cause; and for a sentence, with its file. The caller owns the latter. */
const char *provider_use_subject(const struct provider_use *use);
char *provider_use_describe(const struct provider_use *use);
/* Whether one of the agent's files gives the variable its value. */
bool provider_use_in_file(const struct provider_use *use, const char *name);
/* Whether an "env" line names the variable. */
bool provider_use_is_passed(const struct policy *policy, const char *name);
