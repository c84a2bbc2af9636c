/* SPDX-License-Identifier: MIT */
/*
 * Reads an agent's settings as the agent will: from the files, defaults and options that the
 * profile's settings-file and settings-value lines list, lowest precedence first.
 */
#pragma once

#include "base/settings.h"
#include "policy/policy.h"

/* The `detail` of those two options. */
enum agent_source_kind {
    AGENT_SOURCE_FILE,
    AGENT_SOURCE_VALUE,
};

/* The caller sets the fields down to `keywords`, and zeroes the rest. */
struct agent_sources {
    struct policy *policy;
    /* May be NULL. `by_project` is set if a project or a box could have written the source. */
    void (*visit)(struct agent_sources *sources, const settings *list, const char *name,
                  bool by_project);
    bool kept_copies;  /* also read what the agent has saved in its kept home */
    bool with_project; /* `known` takes a project's settings too */
    const char *word;  /* a file with this word is parsed, or else taken as one value */
    strings keywords;  /* a file that has none of these is not parsed */

    settings known;         /* every value so far, for {KEY} */
    settings origins;       /* for each of those keys, its source's name */
    bool project_matters;   /* a project's file had a keyword */
    const char *unreadable; /* the name of a file that mattered, and could not be parsed */
    strings names;          /* owns each source's name */
};

/* Only checks one of those lines. */
bool agent_sources_check(struct policy *policy, const struct line *line, struct error *error);
/* Adds to `keywords` the start of each {KEY} in a line's value. */
void agent_sources_note_keys(struct agent_sources *sources, const char *value);
/* Reads the sources that one of those lines names. */
void agent_sources_add_line(struct agent_sources *sources, const struct line *line);
/* Reads the JSONC or TOML files of this name, as a settings-file line would from `folder`. */
void agent_sources_add_files(struct agent_sources *sources, const char *name, const char *folder);
void agent_sources_free(struct agent_sources *sources);

/* The values of the command's options, in order. If they take none, "" for each use. */
strings agent_sources_options(const struct policy *policy, const strings *names, bool take_value);

/*
 * The value of a reference, or NULL if it is unset or empty. A reference is a dotted key, $NAME or
 * 'text'. Of several with "|" between them, the first with a value counts; `used`, if it is not
 * NULL, gets a copy of that one. $NAME is the agent's variable, which its settings may set.
 */
const char *agent_sources_get(const struct agent_sources *sources, const char *references,
                              char **used);
/*
 * Fills in {} with `argument`, and each {REFERENCE}, which may nest, with its value. NULL if one
 * has no value. `used`, if it is not NULL, gets the last reference. The caller owns the result.
 */
char *agent_sources_expand(const struct agent_sources *sources, const char *template,
                           const char *argument, char **used);
