/* SPDX-License-Identifier: MIT */
/*
 * Shell commands that a policy has run outside the box, with the user's full rights. A box may have
 * written anything in the workspace, so nothing leads them there unless they name it themselves.
 */
#pragma once

#include "base/report.h"

struct host_command {
    const char *command;
    const char *input; /* sent as one line; NULL for none */
    char *output;      /* gets `length` bytes and a NUL; NULL discards them */
    size_t size;
    size_t length;
    unsigned milliseconds;
    int cancel; /* a socket whose peer ends the job by hanging up; or -1 */
    int status; /* the command's; -1 if it did not end by itself */
};

/*
 * Runs the job in the home, with no terminal, and waits. True if it exited with 0. What it prints
 * on stderr is discarded, since that may hold a secret. `error` continues "the command ...".
 */
bool host_command_run(struct host_command *job, struct error *error);

/* The caller's variables, less what would lead a program into the box; ends with NULL. */
strings host_command_environment(void);
