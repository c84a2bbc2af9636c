/* SPDX-License-Identifier: MIT */
/*
 * The streams of `agentjail exec`. Pipes and sockets enter the box as they are. Anything else is
 * copied through a pipe: the box could open a file again with more rights, through /proc, and its
 * Landlock rules know nothing of that file.
 */
#pragma once

#include <stdbool.h>

/* What the command gets for descriptor `fd`, which is no terminal; or dies. */
int exec_streams_lend(int fd);
/* The box has its copies of those: closes ours, and starts to copy in the loop. */
void exec_streams_start(void);
/* The command has ended: copies its last output. False, with a message, if any was lost. */
bool exec_streams_finish(void);
