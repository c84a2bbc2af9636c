/* What a policy says about secrets: where each value comes from, and where it may be sent. */
#pragma once

#include "policy/values.h"
#include "proto/registry_proto.h"

enum secret_source {
    SECRET_VARIABLE,
    SECRET_FILE,
    SECRET_COMMAND,
    SECRET_DISCOVERED, /* a preset found it in a package manager's configuration */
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

    /* A discovered secret has these from the start. The run takes the value and wipes it. */
    char *value;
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

/* The secret that the box has as $NAME, or NULL. */
struct secret *secret_find(const struct policy *policy, const char *name);
/* Whether only a profile asked for it. */
bool secret_is_profiles(const struct secret *secret);
/* "variable", "file", "command" or "configuration". */
const char *secret_source_name(const struct secret *secret);
/* A value of one of the options above, without any command. NULL if it has none to hide. */
char *secret_redact(const struct line *line);

/* Brokers a credential that a preset found. A secret that has the same value only gains a host. */
bool secret_adopt(struct policy *policy, const struct registry_credential *found,
                  const char *origin, struct error *error);
