/* SPDX-License-Identifier: MIT */
/* Signals as events of the loop. */
#pragma once

#include <stdbool.h>

/*
 * Blocks `signal`, and calls `handler` from the loop when it arrives; or dies. A signal may have
 * several handlers. Call it before any thread starts. A child undoes it: process_reset_signals().
 */
void signals_handle(int signal, void (*handler)(int signal));
/* The same, as an urgent watch; see loop.h. */
void signals_handle_urgently(int signal, void (*handler)(int signal));
/* For a handler: whether the kernel sent its signal, as for a key, rather than a process. */
bool signals_came_from_kernel(void);
