/*
 * The one table of subcommands. A row lists a subcommand's flags and operands, and it drives
 * parsing, usage, --help and shell completion. A test holds man/agentjail.1 to it.
 *
 * To add a subcommand, give it a row in commands.c, a file, and any new field of struct args.
 */
#pragma once

#include "base/report.h"

/* A subcommand's parsed words. What was not given is false or NULL. */
struct args {
    bool denied, follow, force, json, list, private_too, revoke, suggest;
    const char *key, *log, *rule, *run, *verify, *workspace;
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

/* Ends with an entry whose name is NULL. */
extern const struct subcommand subcommands[];

/* Each returns NULL if there is none. `word` may go on with "=VALUE". */
const struct subcommand *commands_find(const char *name);
const struct parameter *commands_find_flag(const struct subcommand *command, const char *word);
/* The parameter that takes the operand at `index`, counted from 0. */
const struct parameter *commands_find_operand(const struct subcommand *command, size_t index);

/* Parses the words after the subcommand's name into a zeroed `args`, which borrows them. */
bool commands_parse(const struct subcommand *command, char **words, struct args *args,
                    struct error *error);
/* "--key FILE" or "RUN", and "agentjail NAME [--key FILE] [RUN]". The caller owns each. */
char *commands_spelling(const struct parameter *parameter);
char *commands_usage(const struct subcommand *command);

int command_allow(const struct args *args);
int command_apply(const struct args *args);
int command_attest(const struct args *args);
int command_deny(const struct args *args);
int command_diff(const struct args *args);
int command_discard(const struct args *args);
int command_doctor(const struct args *args);
int command_explain(const struct args *args);
int command_log(const struct args *args);
int command_ps(const struct args *args);
int command_reset(const struct args *args);
int command_stop(const struct args *args);
int command_trust(const struct args *args);
int command_watch(const struct args *args);

/* These are not subcommands. command_run() is what runs when the first word names none. */
int command_run(char **words);
int command_complete(char **words);
/* Prints a subcommand's help, or for NULL the program's. */
void command_help(const struct subcommand *command);
