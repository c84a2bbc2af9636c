/* The box's side of its terminal. */
#pragma once

/*
 * For init, in the finished root, while it is still in the caller's session. Starts a session of
 * its own. If the caller has a terminal, makes a pty from /dev/ptmx, as that session's terminal
 * and in place of the caller's on descriptors 0 to 2, and returns the master; otherwise -1.
 */
int pty_start_session(void);
/* For the command's process, just before exec: a process group of its own, in the foreground. */
void pty_enter(void);
/* For init: the foreground process group, or -1 without a pty. */
int pty_foreground(void);
