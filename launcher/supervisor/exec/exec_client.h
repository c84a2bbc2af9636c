/* SPDX-License-Identifier: MIT */
/*
 * The process of `agentjail exec`. It stands to one command as the supervisor stands to a box, and
 * relays the terminal, signals and job control with the same code.
 */
#pragma once

/* Runs `argv` over a channel of proto/exec_proto.h, and returns its status; or dies. */
int exec_client_run(int channel, char *const *argv);
