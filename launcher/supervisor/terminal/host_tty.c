/* SPDX-License-Identifier: MIT */
#include "supervisor/terminal/host_tty.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/report.h"

static struct nonblocking keyboard, screen;
static struct termios saved, raw;
static bool grabbed;

struct tty host_tty_open(void)
{
    int shown = isatty(STDOUT_FILENO) ? STDOUT_FILENO : isatty(STDERR_FILENO) ? STDERR_FILENO : -1;

    keyboard = isatty(STDIN_FILENO) ? nonblocking_open(STDIN_FILENO) : nonblocking_open_terminal();
    screen = nonblocking_open(shown >= 0 ? shown : keyboard.fd);
    if (screen.fd < 0)
        die_errno("cannot open the terminal");
    return (struct tty){keyboard.fd, screen};
}

ssize_t host_tty_read(void *bytes, size_t size)
{
    return nonblocking_read(keyboard, bytes, size);
}

bool host_tty_shows(int fd)
{
    unsigned own, other;

    return ioctl(screen.fd, TIOCGDEV, &own) == 0 && ioctl(fd, TIOCGDEV, &other) == 0 &&
           own == other;
}

size_t host_tty_waiting(void)
{
    struct pollfd wait = {.fd = keyboard.fd, .events = POLLIN};
    int count;

    if (poll(&wait, 1, 0) <= 0 || ioctl(keyboard.fd, FIONREAD, &count) < 0)
        return 0;
    return count > 0 ? (size_t)count : 1;
}

bool host_tty_in_foreground(void)
{
    pid_t group = tcgetpgrp(keyboard.fd);

    /* ENOTTY: it is not the controlling terminal, so job control does not apply. */
    return group < 0 ? errno == ENOTTY : group == getpgrp();
}

bool host_tty_adds_returns(void)
{
    struct termios modes;

    return tcgetattr(screen.fd, &modes) == 0 && (modes.c_oflag & OPOST) && (modes.c_oflag & ONLCR);
}

const struct termios *host_tty_grab(bool keep_output_modes)
{
    if (tcgetattr(keyboard.fd, &saved) < 0)
        return NULL;
    raw = saved;
    cfmakeraw(&raw);
    raw.c_cflag = saved.c_cflag;
    if (keep_output_modes)
        raw.c_oflag = saved.c_oflag;
    grabbed = tcsetattr(keyboard.fd, TCSANOW, &raw) == 0;
    return grabbed ? &saved : NULL;
}

bool host_tty_grabbed(void)
{
    return grabbed;
}

void host_tty_release(void)
{
    struct termios now;

    if (grabbed && tcgetattr(keyboard.fd, &now) == 0 && host_tty_same_modes(&now, &raw))
        tcsetattr(keyboard.fd, TCSANOW, &saved);
    grabbed = false;
}

bool host_tty_same_modes(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
           memcmp(a->c_cc, b->c_cc, VEOL2 + 1) == 0;
}
