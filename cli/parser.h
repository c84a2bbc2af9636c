/* SPDX-License-Identifier: MIT */
/* Parses a subcommand's words by its row of the table in commands.c. */
#pragma once

#include "base/report.h"

/* A subcommand's parsed words. What was not given is false or NULL. */
struct args {
    bool denied, follow, force, held, json, list, markdown, patch, private_too, prune, remove,
        revoke, suggest, writable, yes;
    const char *accept, *branch, *discard, *key, *log, *name, *path, *port, *rule, *run, *verify,
        *workspace;
    strings rest; /* the words of PARAMETER_RUN_OPTIONS or PARAMETER_REST; then a NULL */
};

enum parameter_kind {
    PARAMETER_SWITCH,      /* --name sets a bool */
    PARAMETER_VALUE,       /* --name VALUE or --name=VALUE sets a string */
    PARAMETER_REQUIRED,    /* the next operand sets a string */
    PARAMETER_OPTIONAL,    /* the same, if there is one */
    PARAMETER_REST,        /* all further operands */
    PARAMETER_RUN_OPTIONS, /* a run's options and command, which the policy parses */
};

struct parameter {
    enum parameter_kind kind;
    size_t field;      /* its offset in struct args */
    const char *flag;  /* NULL for an operand */
    const char *value; /* its name in the usage, which also says how to complete it */
    const char *help;
    const char *short_flag;
};

struct subcommand {
    const char *name;
    int (*run)(const struct args *args); /* returns the exit status */
    const char *help;
    const struct parameter *parameters; /* ends with an entry whose help is NULL */
};

/* NULL if the subcommand has no such flag. `word` may go on with "=VALUE". */
const struct parameter *parser_find_flag(const struct subcommand *command, const char *word);
/* The parameter that takes the operand at `index`, counted from 0; or NULL. */
const struct parameter *parser_find_operand(const struct subcommand *command, size_t index);

/* Parses the words after the subcommand's name into a zeroed `args`, which borrows them. */
bool parser_parse(const struct subcommand *command, char **words, struct args *args,
                  struct error *error);
/* "--key FILE" or "RUN", and "agentjail NAME [--key FILE] [RUN]". The caller owns each. */
char *parser_spelling(const struct parameter *parameter);
char *parser_usage(const struct subcommand *command);
