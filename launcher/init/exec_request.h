/* SPDX-License-Identifier: MIT */
/* Prepares a fork of init to start the command that `agentjail exec` asks for. */
#pragma once

#include "plan/plan.h"

struct exec_taken {
    char **argv;
    int terminal; /* the master of a new pty, or -1 */
};

/*
 * Takes the request from `channel`, starts a session with its streams, and puts its folder and
 * variables into `plan`. It dies on failure, with errno set.
 */
struct exec_taken exec_request_take(int channel, struct plan *plan);
