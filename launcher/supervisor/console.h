/*
 * Carries bytes between the caller's terminal and the box's pty. Without a start, all is a no-op.
 */
#pragma once

#include "box/box.h"

/* Takes over the pty's master; or dies. `typed` is called whenever keys go to the box, and told if
 * they end in Ctrl-C. */
void console_start(const struct box_doors *doors, void (*typed)(bool interrupt));
void console_resize(void);
/* Writes what the box has printed, and gives the terminal back with its modes. */
void console_leave(void);
/* Picks up again after console_leave(), or after the process was stopped. */
void console_return(void);
