/* SPDX-License-Identifier: MIT */
#include "init/pty.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/report.h"

static bool has_pty;

static int open_own_terminal(void)
{
    return open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

int pty_start_session(void)
{
    bool is_terminal[STDERR_FILENO + 1];
    bool wanted = false;

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        wanted |= is_terminal[fd] = isatty(fd);
    if (!wanted) {
        autoclose int callers = open_own_terminal();
        wanted = callers >= 0;
    }
    return pty_start_session_as(wanted, is_terminal);
}

int pty_start_session_as(bool wanted, const bool is_terminal[3])
{
    has_pty = wanted;
    if (setsid() < 0)
        die_errno("cannot start a session for the box");
    if (!has_pty)
        return -1;

    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        die_errno("cannot create a terminal for the box");
    autoclose int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
        die_errno("cannot open the box's terminal");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (is_terminal[fd] && dup2(slave, fd) < 0)
            die_errno("cannot give the box its terminal");
    return master;
}

void pty_enter(void)
{
    sigset_t stop, before;

    if (setpgid(0, 0) < 0)
        die_errno("cannot start a process group");
    if (!has_pty)
        return;

    /* The new group is in the background, where taking the terminal raises SIGTTOU. */
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, &before);
    autoclose int terminal = open_own_terminal();
    if (terminal < 0 || tcsetpgrp(terminal, getpid()) < 0)
        die_errno("cannot put the command in its terminal's foreground");
    sigprocmask(SIG_SETMASK, &before, NULL);
}

int pty_foreground(void)
{
    autoclose int terminal = has_pty ? open_own_terminal() : -1;
    pid_t group = terminal < 0 ? -1 : tcgetpgrp(terminal);

    /* Group 1 is init's own, and kill(-1) means everyone. */
    return group > 1 ? group : -1;
}
