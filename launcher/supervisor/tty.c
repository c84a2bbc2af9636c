#include "supervisor/tty.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/report.h"

#define OPEN_FLAGS (O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)

struct end {
    int fd;
    bool borrowed; /* its flags are shared with the caller, and must be left blocking */
};

static struct end keyboard, screen;
static struct termios saved, raw;
static bool grabbed;

/* After su or sudo a terminal's device belongs to someone else, but /dev/tty still opens it. */
static struct end reopen(int fd)
{
    char path[32] = "/dev/tty";
    unsigned number;
    bool is_master = ioctl(fd, TIOCGPTN, &number) == 0;

    if (tcgetsid(fd) < 0)
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    int own = is_master ? -1 : open(path, OPEN_FLAGS);
    if (own >= 0)
        return (struct end){own, false};
    return (struct end){fcntl(fd, F_DUPFD_CLOEXEC, 0), true};
}

struct tty tty_open(void)
{
    int shown = isatty(STDOUT_FILENO) ? STDOUT_FILENO : isatty(STDERR_FILENO) ? STDERR_FILENO : -1;

    keyboard = isatty(STDIN_FILENO) ? reopen(STDIN_FILENO)
                                    : (struct end){open("/dev/tty", OPEN_FLAGS), false};
    screen = shown >= 0 ? reopen(shown)
                        : (struct end){fcntl(keyboard.fd, F_DUPFD_CLOEXEC, 0), keyboard.borrowed};
    if (screen.fd < 0)
        die_errno("cannot open the terminal");
    return (struct tty){keyboard.fd, screen.fd};
}

static ssize_t transfer(const struct end *end, void *in, const void *out, size_t size)
{
    int flags = end->borrowed ? fcntl(end->fd, F_GETFL) : -1;

    if (flags >= 0)
        fcntl(end->fd, F_SETFL, flags | O_NONBLOCK);
    ssize_t done = in ? read(end->fd, in, size) : write(end->fd, out, size);
    int cause = errno;
    if (flags >= 0)
        fcntl(end->fd, F_SETFL, flags);
    errno = cause;
    return done;
}

ssize_t tty_read(void *bytes, size_t size)
{
    return transfer(&keyboard, bytes, NULL, size);
}

ssize_t tty_write(const void *bytes, size_t length)
{
    return transfer(&screen, NULL, bytes, length);
}

bool tty_await_room(void)
{
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGHUP);
    autoclose int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    struct pollfd waits[] = {{.fd = screen.fd, .events = POLLOUT},
                             {.fd = signals, .events = POLLIN}};
    return poll(waits, ARRAY_LEN(waits), -1) > 0 && waits[0].revents == POLLOUT;
}

size_t tty_waiting(void)
{
    struct pollfd wait = {.fd = keyboard.fd, .events = POLLIN};
    int count;

    if (poll(&wait, 1, 0) <= 0 || ioctl(keyboard.fd, FIONREAD, &count) < 0)
        return 0;
    return count > 0 ? (size_t)count : 1;
}

bool tty_in_foreground(void)
{
    pid_t group = tcgetpgrp(keyboard.fd);

    /* ENOTTY: it is not the controlling terminal, so job control does not apply. */
    return group < 0 ? errno == ENOTTY : group == getpgrp();
}

bool tty_adds_returns(void)
{
    struct termios modes;

    return tcgetattr(screen.fd, &modes) == 0 && (modes.c_oflag & OPOST) && (modes.c_oflag & ONLCR);
}

const struct termios *tty_grab(bool keep_output_modes)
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

bool tty_grabbed(void)
{
    return grabbed;
}

void tty_release(void)
{
    struct termios now;

    if (grabbed && tcgetattr(keyboard.fd, &now) == 0 && tty_same_modes(&now, &raw))
        tcsetattr(keyboard.fd, TCSANOW, &saved);
    grabbed = false;
}

bool tty_same_modes(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
           memcmp(a->c_cc, b->c_cc, VEOL2 + 1) == 0;
}
