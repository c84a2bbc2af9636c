/* SPDX-License-Identifier: MIT */
/* Relays the caller's terminal and signals to the box, with job control. */
#pragma once

#include "supervisor/box/box.h"

/*
 * Takes over the signals, until the process exits. Call it before any thread starts. A signal that
 * comes while no command runs goes to `stop`, as 128 plus its number.
 */
void jobctl_catch_signals(void (*stop)(int status));
/* Starts to relay the terminal, if the box has one. It comes once the box has its root. */
void jobctl_start(const struct box_fds *box_fds);
/* Handles a stop of the command. */
void jobctl_stopped(int signal);
/* Thaws the box if a suspension has begun, and stays awake. */
void jobctl_cancel_suspension(void);
/* Ends the relay once the box is gone; see pty_relay_finish(). */
void jobctl_finish(bool cut_short);
/*
 * The last step of a run. If Ctrl-C ended the command, this process dies of SIGINT too: a shell
 * takes any other end to mean that the key was handled, and goes on with its script.
 */
void jobctl_pass_interrupt(int status);
