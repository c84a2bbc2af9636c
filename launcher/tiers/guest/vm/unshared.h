/* SPDX-License-Identifier: MIT */
/* Tells the user when a program relies on what the file server cannot share with the host. */
#pragma once

/*
 * Starts a process that looks for inotify watches and file locks in `folders`, which ends with
 * NULL, and reports each kind once. `terminal` may be -1.
 */
void unshared_start(char **folders, int terminal);
/* Prints the reports that would have spoilt a full-screen program's display. */
void unshared_finish(void);
