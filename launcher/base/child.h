/* SPDX-License-Identifier: MIT */
/*
 * The one way to run another program. It gets only the descriptors and the variables that are named
 * here, and no blocked signals. host/command.h builds on this for the user's shell commands.
 */
#pragma once

#include <sys/types.h>

#include "base/report.h"
#include "base/text.h"

enum {
    CHILD_MAX_FDS = 8,
};

struct child {
    const char *path; /* is not searched for; see host_find_program() */
    const char *const *argv;
    char *const *environment; /* NULL for an empty one */
    const char *folder;       /* NULL for the caller's */
    bool detached;            /* in a session of its own, which the terminal's signals miss */
    /* Runs last before the exec, in the caller's memory, to confine it. It fails with errno. */
    bool (*prepare)(const void *context);
    const void *context;

    /* Only child_run() uses the rest. */
    const char *input; /* `input_length` bytes for stdin */
    size_t input_length;
    struct text *output;   /* stdout is appended here; NULL discards it */
    struct text *errors;   /* the same for stderr; it may be `output` */
    size_t limit;          /* the most bytes in each. A text with room for them is never moved. */
    const int *extra_fds;  /* become descriptors 3, 4 and so on */
    size_t extra_count;    /* of `extra_fds` */
    unsigned milliseconds; /* the time limit; 0 for none */
    const int *cancel;     /* a socket whose peer ends the job by hanging up; or NULL */
    bool serves_loop;      /* keys and signals are served meanwhile; see loop_await() */
};

/*
 * Runs the program, waits, and returns its exit status, or 128+N for signal N. Returns -1 if it
 * cannot start, or if it was killed for passing a limit; `error` then continues "the program ...".
 */
int child_run(const struct child *child, struct error *error);

/*
 * Starts the program with `fds` as its descriptors 0, 1, 2 and so on, where -1 is /dev/null. There
 * are at least three. The caller reaps it. Returns -1, with errno, if it cannot be executed.
 */
pid_t child_start(const struct child *child, const int *fds, size_t count);
/*
 * Starts the helper of agentjail's that is open at `program`. It is detached, has no variables,
 * shares only stderr, and finds `socket` at HELPER_FD. The result is as for child_start().
 */
pid_t child_start_helper(int program, const char *const *argv, int socket);
