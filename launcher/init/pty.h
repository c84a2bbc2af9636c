/* SPDX-License-Identifier: MIT */
/* The box's side of its terminal. */
#pragma once

#include <stdbool.h>

/*
 * Starts a new session. Init calls it in the finished root. If the caller has a terminal, this
 * makes a pty the session's terminal, puts it in place of the caller's on descriptors 0 to 2, and
 * returns the master. Otherwise it returns -1.
 */
int pty_start_session(void);
/*
 * The same, with a pty if it is `wanted`, on those of descriptors 0 to 2 that `is_terminal` marks.
 */
int pty_start_session_as(bool wanted, const bool is_terminal[3]);
/* Gives the command a process group of its own, in the foreground. It comes just before exec. */
void pty_enter(void);
/* Returns the foreground process group, or -1 without a pty. */
int pty_foreground(void);
