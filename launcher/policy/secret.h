/* SPDX-License-Identifier: MIT */
/* What a policy says about secrets: where each value comes from, and where it may be sent. */
#pragma once

#include "policy/values.h"

enum {
    SECRET_MAX_COUNT = 64,
};

enum secret_source {
    SECRET_VARIABLE,
    SECRET_FILE,
    SECRET_COMMAND,
    SECRET_DISCOVERED, /* it was found on the host; see broker.h */
};

/* What a secret means for a request to its hosts that has a credential of its own. */
enum secret_standing {
    SECRET_TOLERANT,  /* nothing: such a request passes unless another secret refuses it */
    SECRET_EXCLUSIVE, /* it is refused */
    /* As the first, and it counts as such a credential itself: a box may have written its file. */
    SECRET_SUSPECT,
};

/*
 * It lasts as long as the process. Only `name`, `hosts`, the kinds and times are fit to be shown.
 */
struct secret {
    char *name;
    const char *origin;   /* of the line that declared it */
    struct ruleset hosts; /* each rule's `text` is like "https://api.example:443" */
    enum secret_source source;
    char *from;      /* the absolute path, or the command; NULL for a variable */
    uint64_t ttl_ms; /* 0: as long as the run */
    char *revoke;    /* a command, or NULL */

    enum secret_standing standing;
    bool is_variable; /* the box has the placeholder as $NAME */

    /* A discovered secret has these from the start. A forked process cannot read the value. */
    const char *value;
    char *placeholder;

    /* Until secret_settle(). */
    strings host_variables;
    bool required;    /* something other than a profile declared it */
    char *undeclared; /* the error for a setting, in case no line declares the secret */
};

/* For the table of options. */
value_parser secret_declare;
value_parser secret_set_source;
value_parser secret_set_ttl;
value_parser secret_set_revoke;

/*
 * Once every line is applied: keeps only the secrets that the run will have, allows their hosts,
 * hides their files, and reserves their variables for the placeholders.
 */
bool secret_settle(struct policy *policy, struct error *error);

/* Declares a secret as a profile does, with no host yet: the run has it if its variable is set. */
struct secret *secret_offer(struct policy *policy, const char *name, const char *origin);
/* The secret that the box has as $NAME, or NULL. */
struct secret *secret_find(const struct policy *policy, const char *name);
/* Whether only a profile asked for it. */
bool secret_is_profiles(const struct secret *secret);
/* "variable", "file", "command" or "configuration". */
const char *secret_source_name(const struct secret *secret);
/* A value of one of the options above, without any command. NULL if it has none to hide. */
char *secret_redact(const struct line *line);

/* Turns `host_variables` into hosts. */
bool secret_add_variable_hosts(const struct policy *policy, struct secret *secret,
                               struct error *error);
/* Lets the value go to one more host: a name, or a URL with no path. `origin` is borrowed. */
bool secret_add_host(struct secret *secret, const char *host, const char *origin,
                     struct error *error);
