/* SPDX-License-Identifier: MIT */
/*
 * Input that the caller's terminal had already edited and echoed when it was grabbed. The box's pty
 * is about to interpret it a second time.
 */
#pragma once

#include <stddef.h>
#include <termios.h>

/* The terminal has just been made raw. `before` are the modes that it had. */
void type_ahead_begin(const struct termios *before);
/* Turns the part of `bytes` that was typed ahead back into keys, for the pty at `master`. */
void type_ahead_restore_keys(int master, char *bytes, size_t length);
/* How many bytes at the start of the pty's output are a second echo of those keys. */
size_t type_ahead_second_echo(const char *bytes, size_t length);
