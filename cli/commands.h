/* The subcommands. Each gets the words after its name, and returns the exit status. */
#pragma once

#include "policy/policy.h"

struct subcommand {
    const char *name;
    const char *arguments;
    const char *help;
    int (*run)(char **argv);
};

/* Ends with an entry whose name is NULL. */
extern const struct subcommand subcommands[];

/* What runs when the first word names no subcommand. */
int command_run(char **argv);
void command_help(void);
int command_reset(char **argv);

int command_ps(char **argv);
int command_stop(char **argv);
int command_allow(char **argv);
int command_deny(char **argv);
int command_watch(char **argv);
int command_attest(char **argv);
int command_doctor(char **argv);
int command_explain(char **argv);
int command_log(char **argv);
int command_trust(char **argv);
int command_diff(char **argv);
int command_apply(char **argv);
int command_discard(char **argv);

/* For a subcommand that takes no policy: settles who runs it, and returns the workspace. */
const char *session_workspace(void);
/* Settles who runs it, and loads the policy that a run with these arguments would have. */
struct policy *session_policy(const struct arguments *arguments);
/* Decides who that will be, without yet becoming that user. */
const struct identity *session_identity(const struct arguments *arguments);
