/* Relays the caller's terminal and signals to the box, with job control. */
#pragma once

#include "box/box.h"

/* Just before the command starts, with or without a pty, and before any thread does. */
void terminal_start(const struct box_doors *doors);
/* The command has stopped. */
void terminal_stopped(int signal);
/* The box has ended: writes its last output, and restores the modes. It is safe in on_die(). */
void terminal_finish(void);
/*
 * The last step of a run. If Ctrl-C ended the command, this process dies of SIGINT too: a shell
 * takes any other end to mean that the key was handled, and goes on with its script.
 */
void terminal_pass_interrupt(int status);
