/* SPDX-License-Identifier: MIT */
/*
 * Signals and job control. A suspended supervisor guards nothing and counts no time, so it follows
 * the command into a stop only if the user has just asked for one, and stops the whole box first.
 */
#include "supervisor/terminal/jobctl.h"

#include <signal.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/memory.h"
#include "base/signals.h"
#include "supervisor/ending.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    ANSWER_MS = 3000, /* how long a program may take to tidy up its screen and stop */
};

/* The user's last act that a stop could be the answer to. */
static struct {
    uint64_t expires;
    int signal; /* or 0 for a key, which a program in raw mode interprets itself */
} request;
static void (*stop_run)(int status);
static bool command_stopped;
static bool suspending;
static struct tier_call freezing;

/* How Ctrl-C came, if it was the last thing that the user did. */
static enum {
    NOT_INTERRUPTED,
    INTERRUPTED_BY_SIGNAL,
    INTERRUPTED_BY_KEY,
} interrupted;

static bool is_ignored(int signal)
{
    struct sigaction action;

    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* A command that stopped itself stays stopped until a key or a signal comes for it. */
static void wake_command(void)
{
    if (suspending)
        return;
    if (command_stopped) {
        box_tier()->signal(SIGCONT, BOX_COMMAND);
        box_tier()->signal(SIGCONT, BOX_FOREGROUND);
    }
    command_stopped = false;
}

/* A key goes to the caller's whole process group, as it would if the terminal were not raw. */
static void raise_signal(int signal, bool from_key)
{
    sigset_t only, before;

    kill(from_key ? 0 : getpid(), signal);
    sigemptyset(&only);
    sigaddset(&only, signal);
    sigprocmask(SIG_UNBLOCK, &only, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void resume_box(void)
{
    request.expires = 0;
    command_stopped = suspending = false;
    tier_call_cancel(&freezing);
    box_tier()->thaw();
}

static void on_screen_written(void)
{
    raise_signal(request.signal ? request.signal : SIGTSTP, !request.signal);
    pty_relay_return();
    resume_box();
}

static void on_frozen(struct tier_call *call, const struct error *error)
{
    (void)call;
    if (error) {
        report_because(error, "the box cannot be frozen, so it is not suspended");
        resume_box();
    } else {
        pty_relay_leave(on_screen_written);
    }
}

/* A suspension freezes the box, writes its last output, and then stops this process. */
static void suspend(void)
{
    if (suspending)
        return;
    suspending = true;
    freezing = (struct tier_call){.done = on_frozen, .urgent = true};
    box_tier()->freeze(&freezing);
}

void jobctl_cancel_suspension(void)
{
    if (suspending) {
        pty_relay_return();
        resume_box();
    }
}

static void note_request(int signal)
{
    request.expires = loop_now() + ANSWER_MS;
    request.signal = signal;
}

static void on_typed(bool interrupt)
{
    interrupted = interrupt ? INTERRUPTED_BY_KEY : NOT_INTERRUPTED;
    if (!suspending)
        note_request(0);
    wake_command();
}

static void on_stop(int signal)
{
    note_request(signal);
    if (ending_phase() != RUN_RUNNING)
        raise_signal(signal, false);
    else if (command_stopped)
        suspend();
    else
        box_tier()->signal(SIGTSTP, BOX_FOREGROUND);
}

static void on_continue(int signal)
{
    (void)signal;
    if (!suspending)
        pty_relay_return();
    wake_command();
}

static void on_resize(int signal)
{
    (void)signal;
    pty_relay_resize();
}

/* INT and QUIT go to the foreground process group, as a terminal would send them. */
static void forward(int signal)
{
    if (signal == SIGINT && signals_came_from_kernel())
        interrupted = INTERRUPTED_BY_SIGNAL;
    if (ending_phase() != RUN_RUNNING) {
        bool asks_to_end = signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGALRM;
        if (asks_to_end || ending_phase() == RUN_STARTING)
            stop_run(128 + signal);
        return;
    }
    if (signal == SIGTERM || signal == SIGHUP)
        ending_hurry(128 + signal);
    jobctl_cancel_suspension();
    box_tier()->signal(signal,
                       signal == SIGINT || signal == SIGQUIT ? BOX_FOREGROUND : BOX_COMMAND);
    wake_command();
}

void jobctl_catch_signals(void (*stop)(int status))
{
    static const struct {
        int signal;
        void (*run)(int signal);
    } handlers[] = {
        {SIGTERM, forward}, {SIGINT, forward},  {SIGHUP, forward},      {SIGQUIT, forward},
        {SIGUSR1, forward}, {SIGUSR2, forward}, {SIGALRM, forward},     {SIGTSTP, on_stop},
        {SIGTTIN, on_stop}, {SIGTTOU, on_stop}, {SIGCONT, on_continue},
    };

    stop_run = stop;
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
        if (!is_ignored(handlers[i].signal))
            signals_handle_urgently(handlers[i].signal, handlers[i].run);
}

void jobctl_start(const struct box_fds *box_fds)
{
    if (box_fds->terminal >= 0) {
        signals_handle_urgently(SIGWINCH, on_resize);
        pty_relay_start(box_fds, on_typed);
    }
}

void jobctl_stopped(int signal)
{
    (void)signal;
    command_stopped = true;
    if (loop_now() < request.expires)
        suspend();
}

void jobctl_finish(bool cut_short)
{
    command_stopped = false;
    pty_relay_finish(cut_short);
}

void jobctl_pass_interrupt(int status)
{
    /* A session's leader has no shell on its terminal to tell. */
    if (status == 128 + SIGINT && interrupted != NOT_INTERRUPTED && getsid(0) != getpid())
        raise_signal(SIGINT, interrupted == INTERRUPTED_BY_KEY);
}
