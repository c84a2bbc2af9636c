/* SPDX-License-Identifier: MIT */
/*
 * The one table of subcommands. A row lists a subcommand's flags and operands, and it drives
 * parsing, usage, --help and shell completion. A test holds man/agentjail.1 to it.
 *
 * To add a subcommand, give it a row in commands.c, a file, and any new field of struct args.
 */
#pragma once

#include "cli/parser.h"

#define TOOLS_PROGRAM "agentjail-tools"

/* Ends with an entry whose name is NULL. */
extern const struct subcommand subcommands[];

/* NULL if there is none. */
const struct subcommand *commands_find(const char *name);
/* Returns `status` once all output has been written, or dies. */
int commands_finish(int status);

int command_allow(const struct args *args);
int command_apply(const struct args *args);
int command_attest(const struct args *args);
int command_deny(const struct args *args);
int command_diff(const struct args *args);
int command_discard(const struct args *args);
int command_doctor(const struct args *args);
int command_exec_in_box(const struct args *args);
int command_explain(const struct args *args);
int command_init(const struct args *args);
int command_log(const struct args *args);
int command_ps(const struct args *args);
int command_publish(const struct args *args);
int command_report(const struct args *args);
int command_reset(const struct args *args);
int command_share(const struct args *args);
int command_shim(const struct args *args);
int command_sign_in(const struct args *args);
int command_stop(const struct args *args);
int command_store(const struct args *args);
int command_trust(const struct args *args);
int command_undo(const struct args *args);
int command_watch(const struct args *args);

/* These are not subcommands. command_run() is what runs when the first word names none. */
int command_run(char **words);
int command_complete(char **words);
/* Prints a subcommand's help, or for NULL the program's. */
void command_help(const struct subcommand *command);
