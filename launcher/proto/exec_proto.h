/* SPDX-License-Identifier: MIT */
/*
 * The channel between `agentjail exec` and the leader of its command in the box: a SOCK_SEQPACKET
 * pair, which the supervisor only hands on.
 *
 * The client sends an exec_request. From then on both send init_messages. The leader answers with
 * INIT_FAILED, or with INIT_READY, the box's root and any pty's master. The client sends INIT_START
 * and INIT_SIGNAL, and the leader INIT_STOPPED and INIT_ENDED. If the client goes, the command gets
 * SIGHUP.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    EXEC_MAX_BYTES = 64 << 20,
};

/*
 * Its first descriptor is a file with, each ending in NUL, the folder, the variables and the
 * arguments. One follows for each of the streams 0 to 2 that is no terminal.
 */
struct exec_request {
    uint32_t variables;
    bool has_terminal;
    bool is_terminal[3];
};

struct exec_command {
    const char *folder;     /* to start in, if the box has the host's */
    char *const *variables; /* "NAME=VALUE" to set, or "NAME" to remove; ends with NULL */
    char *const *argv;      /* empty for the box's shell */
    bool has_terminal;
    int streams[3]; /* pipes, sockets or devices; -1 for the terminal */
};

/* False, with errno, on failure. */
bool exec_send_request(int channel, const struct exec_command *command);
