/* SPDX-License-Identifier: MIT */
/* Files that the user names, which may be pipes: a FIFO, /dev/stdin, or a shell's <(...). */
#pragma once

#include "base/report.h"
#include "base/text.h"

/*
 * Makes `fd`, which was opened with O_NONBLOCK, blocking. A FIFO reads as empty until it has a
 * writer, so this waits for one, and fails if none comes. A writer may then take any time.
 */
bool input_await(int fd, struct error *error);
/* As that, and appends all up to the end. `fd` may be the -1 of an open that has just failed. */
bool input_read(int fd, size_t limit, struct text *out, struct error *error);
