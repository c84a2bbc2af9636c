/* SPDX-License-Identifier: MIT */
/* The caller's own terminal. No call blocks. SIGTTOU must be blocked. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

#include "base/nonblocking.h"

struct tty {
    int keyboard; /* standard input if it is a terminal, else the controlling one, else -1 */
    struct nonblocking screen;
};

/* Opens both, for as long as the process lasts; or dies. */
struct tty host_tty_open(void);
ssize_t host_tty_read(void *bytes, size_t size);
/* Whether what is written to `fd` appears on the screen. */
bool host_tty_shows(int fd);
/* How many bytes a read would yield; at least 1 if an end-of-file is waiting. */
size_t host_tty_waiting(void);

/* Whether job control lets this process use the keyboard now. */
bool host_tty_in_foreground(void);
/* Whether the screen turns a newline into CR LF now. */
bool host_tty_adds_returns(void);

/* Makes the terminal raw, and returns the modes that it had; NULL on failure. */
const struct termios *host_tty_grab(bool keep_output_modes);
bool host_tty_grabbed(void);
/* Puts the modes back, unless another program has set its own since. */
void host_tty_release(void);
bool host_tty_same_modes(const struct termios *a, const struct termios *b);
