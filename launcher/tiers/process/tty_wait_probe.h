/* SPDX-License-Identifier: MIT */
/* Finds out whether a box is waiting for input from its terminal. */
#pragma once

#include <stdbool.h>

/*
 * Whether a process of the box whose "/" is `root` waits for the pty `slave` (non-blocking) in
 * read, poll, select or epoll. True as well if the kernel will not tell.
 */
bool tty_wait_probe_waiting(int slave, int root);
