/* SPDX-License-Identifier: MIT */
/*
 * What the readers of package managers' configuration share. A failure calls die(), whose message
 * goes to agentjail as the reply. No message may hold a credential.
 */
#pragma once

#include "base/report.h"
#include "policy/difference.h"
#include "proto/registry_proto.h"
#include "registry/settings.h"

struct discovery {
    const char *tool;
    enum registry_purpose purpose;
    const char *workspace;
    bool may_download; /* see struct registry_request */
    bool may_ask;
    struct text reply; /* records */
    strings lines;     /* the value of each line in the reply */
    VEC(struct registry_credential) credentials;
    bool needs_default; /* nothing replaces the tool's own registry, and it cannot be asked */

    /* See carry.h. */
    VEC(struct carried_file *) files;
    settings variables;
    settings spellings;
    settings withheld;
};

/* The readers, one for each tool. */
void discover_apt(struct discovery *discovery);
void discover_cargo(struct discovery *discovery);
void discover_go(struct discovery *discovery);
void discover_maven(struct discovery *discovery);
void discover_npm(struct discovery *discovery);
void discover_pip(struct discovery *discovery);

/* Whether the findings are for a box that has yet to start, with a preset or without. */
bool discover_starts_box(const struct discovery *discovery);
/* The caller's variable, or NULL if it is unset or empty. */
const char *discover_variable(const char *name);
/* The three as one variable's name, in capitals and with "_" for signs. The caller owns it. */
char *discover_variable_name(const char *prefix, const char *name, const char *suffix);
/* Appends a file, spelt as in a policy, to `contents`. False if there is none to be trusted. */
bool discover_read(struct discovery *discovery, const char *path, struct text *contents);
/* The same, but it adds its settings. A file that holds a credential is hidden from the box. */
bool discover_settings(struct discovery *discovery, const char *path, enum settings_dialect dialect,
                       settings *list);
/*
 * Reports a file or folder, by its absolute path, that a box could have written. The run stops if
 * the box would lack a safety setting, or download from another party.
 */
void discover_report_skipped(struct discovery *discovery, const char *path);
/* Adds the settings in `contents`, which were read from `path`. */
void discover_parse(struct discovery *discovery, const char *path, const struct text *contents,
                    enum settings_dialect dialect, settings *list);
/* A copy of `value` in which each `opening` NAME "}" is the caller's variable.
 * NAME:-TEXT and NAME-TEXT have a default, as in a shell. */
char *discover_expand(const char *value, const char *opening);
/*
 * What a shell command prints, remembered for a day. The caller owns it. If the command fails, this
 * dies with `fix`, or returns NULL if that is NULL. For REGISTRY_SETTINGS it asks nothing.
 */
char *discover_ask(struct discovery *discovery, const char *command, const char *fix);

/* Adds a line to the preset. */
void discover_line(struct discovery *discovery, const char *key, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* As difference_add(). It does nothing unless a box is about to start. */
void discover_difference(struct discovery *discovery, enum difference_level level,
                         const char *subject, struct error what, const char *fix);
/* Allows `methods` on what `url`, less any login and final slash, followed by `pattern` matches. */
void discover_allow(struct discovery *discovery, const char *methods, const char *url,
                    const char *pattern);
/* Allows reading beneath `url`; or beside it, if it ends in the word `index`, which may be NULL. */
void discover_allow_reading(struct discovery *discovery, const char *url, const char *index);

/* Brokers `value` to the host of `url`. Returns its placeholder, or NULL if it is not brokered. */
const char *discover_token(struct discovery *discovery, const char *value, const char *url);
/* `url` for the box: its login, if it has one, is brokered. The caller owns the result. */
char *discover_url(struct discovery *discovery, const char *url);
/* Brokers what ~/.netrc has for the host of `url`, into the box's own ~/.netrc, if any. */
bool discover_netrc(struct discovery *discovery, const char *url);

bool discover_is_url(const char *text);
