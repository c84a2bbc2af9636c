/* SPDX-License-Identifier: MIT */
#include "base/nonblocking.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

struct nonblocking nonblocking_open_terminal(void)
{
    return (struct nonblocking){open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                                NONBLOCKING_PLAIN};
}

static struct nonblocking reopen(int fd, bool is_pipe)
{
    char path[32];
    unsigned number;

    /* Opening a pty's master again would make a new pty. */
    if (ioctl(fd, TIOCGPTN, &number) == 0)
        return (struct nonblocking){.fd = -1};
    /* After su or sudo a terminal's device belongs to someone else, but /dev/tty still opens it. */
    if (tcgetsid(fd) >= 0)
        return nonblocking_open_terminal();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    int access = is_pipe ? fcntl(fd, F_GETFL) & O_ACCMODE : O_RDWR;
    return (struct nonblocking){open(path, access | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                                is_pipe ? NONBLOCKING_PIPE : NONBLOCKING_PLAIN};
}

struct nonblocking nonblocking_open(int fd)
{
    struct nonblocking stream = {-1, NONBLOCKING_BORROWED};
    struct stat info;

    if (fstat(fd, &info) < 0)
        return stream;
    if (S_ISFIFO(info.st_mode) || (S_ISCHR(info.st_mode) && isatty(fd)))
        stream = reopen(fd, S_ISFIFO(info.st_mode));
    if (stream.fd >= 0)
        return stream;
    return (struct nonblocking){fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                                S_ISSOCK(info.st_mode)  ? NONBLOCKING_SOCKET
                                : S_ISREG(info.st_mode) ? NONBLOCKING_PLAIN
                                                        : NONBLOCKING_BORROWED};
}

static ssize_t transfer(struct nonblocking stream, void *in, const void *out, size_t size)
{
    int flags = stream.kind == NONBLOCKING_BORROWED ? fcntl(stream.fd, F_GETFL) : -1;

    if (flags >= 0)
        fcntl(stream.fd, F_SETFL, flags | O_NONBLOCK);
    ssize_t done = in ? read(stream.fd, in, size) : write(stream.fd, out, size);
    int cause = errno;
    if (flags >= 0)
        fcntl(stream.fd, F_SETFL, flags);
    errno = cause;
    return done;
}

ssize_t nonblocking_read(struct nonblocking stream, void *bytes, size_t size)
{
    return transfer(stream, bytes, NULL, size);
}

ssize_t nonblocking_write(struct nonblocking stream, const char *bytes, size_t length)
{
    if (stream.kind == NONBLOCKING_SOCKET)
        return send(stream.fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (stream.kind != NONBLOCKING_PLAIN && length > PIPE_BUF) {
        const char *end = memrchr(bytes, '\n', PIPE_BUF);
        length = end ? (size_t)(end + 1 - bytes) : PIPE_BUF;
    }
    return transfer(stream, NULL, bytes, length);
}
