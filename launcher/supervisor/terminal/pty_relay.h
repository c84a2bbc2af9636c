/* SPDX-License-Identifier: MIT */
/* Carries bytes between the caller's terminal and the box's pty. Without a pty it does nothing. */
#pragma once

#include <sys/ioctl.h>

#include "supervisor/box/box.h"
#include "supervisor/events/spool.h"

/*
 * Takes over the pty's master; or dies. `typed` is called whenever keys go to the box, and is told
 * whether they end in Ctrl-C.
 */
void pty_relay_start(const struct box_fds *box_fds, void (*typed)(bool interrupt));
/* --terminal raw: output no longer goes through output_filter.h. */
void pty_relay_stop_filtering(void);
void pty_relay_resize(void);
/*
 * Before a suspension: gives the terminal back, and calls `left` when the box's output is written
 * or a second has passed. pty_relay_return() cancels that.
 */
void pty_relay_leave(void (*left)(void));
/* Picks up again after pty_relay_leave(), or after the process was stopped. */
void pty_relay_return(void);
/*
 * The box is gone: gives the terminal back with its modes, and queues the last output. What that
 * output did to the screen is undone if the command was `cut_short`, and else before any message.
 */
void pty_relay_finish(bool cut_short);
/*
 * Call it after pty_relay_finish(), if findings are about to be printed. It undoes what the box may
 * have sent to the screen through a pipe. If stderr is a pipe, later messages are held.
 */
void pty_relay_prepare_findings(void);
/* The held messages, or NULL. The caller owns them, and prints them once the screen is drained. */
char *pty_relay_take_held(void);
/* Queues a message after the box's output. False if stderr is not this terminal. */
bool pty_relay_print(const char *message);
/* The queue for the screen, which is empty without a start. */
struct spool *pty_relay_screen(void);

bool pty_relay_is_running(void);
struct winsize pty_relay_size(void);
/* Whether the command only prints lines, so that a message among them spoils nothing. */
bool pty_relay_shows_lines(void);
/* Sends the terminal `bytes` as soon as that splits no sequence. A later call replaces them. */
void pty_relay_interject(const char *bytes);
/* Has the loop call `listener`, as an urgent handler, after each piece of the box's output. */
void pty_relay_on_output(void (*listener)(void));

/* Gives the input that is meant for the box to `take`, an urgent handler, which delivers it. */
void pty_relay_divert_input(void (*take)(const char *bytes, size_t length));
/* With `pause`, the keyboard is not read again until the next call. */
void pty_relay_deliver(const char *bytes, size_t length, bool pause);

/* What borrows the terminal from the box. These are urgent handlers. */
struct pty_borrower {
    void (*keys)(const char *bytes, size_t length); /* passes on what is not its own */
    void (*paused)(void);                           /* it may now write to pty_relay_screen() */
    void (*resized)(void);
    void (*resumed)(void); /* also for a suspension, or the end of the box */
};

/* Whether keys can be read here, and the box has no other way to the screen than its pty. */
bool pty_relay_can_lend(void);
/* While that holds, gives all input to `borrower`. NULL ends that. */
void pty_relay_listen(const struct pty_borrower *borrower);
/* Gives the box input. What finds no room is dropped. */
void pty_relay_send(const char *bytes, size_t length);
/* Holds back the box's output and all messages, and gives the borrower a blank screen. */
void pty_relay_pause(void);
/* Puts the screen back, and has the command redraw. */
void pty_relay_resume(void);
