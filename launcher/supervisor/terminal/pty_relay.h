/*
 * Carries bytes between the caller's terminal and the box's pty. Without a start, all is a no-op.
 */
#pragma once

#include "supervisor/box/box.h"
#include "supervisor/events/spool.h"

/* Takes over the pty's master; or dies. `typed` is called whenever keys go to the box, and told if
 * they end in Ctrl-C. */
void console_start(const struct box_doors *doors, void (*typed)(bool interrupt));
void console_resize(void);
/* Before a suspension: writes what the box has printed, and gives the terminal back. */
void console_leave(void);
/* Picks up again after console_leave(), or after the process was stopped. */
void console_return(void);
/*
 * The box is gone: gives the terminal back with its modes, and queues the last output. What that
 * output did to the screen is undone if the command was `cut_short`, and else before any message.
 */
void console_finish(bool cut_short);
/* Queues a message after the box's output. False if stderr is not this terminal. */
bool console_print(const char *message);
/* The queue for the screen, which is empty without a start. */
struct spool *console_screen(void);
