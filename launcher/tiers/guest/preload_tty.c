/* SPDX-License-Identifier: MIT */
/*
 * In old releases of gVisor /dev/tty is a symlink to the first command's terminal; see launch.c.
 * A further command loads this library, so that a pager or a prompt gets its own.
 */
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "proto/guest_proto.h"

int open(const char *path, int flags, ...);
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
long syscall(long number, ...);

static const char *redirected(const char *path)
{
    return path && strcmp(path, "/dev/tty") == 0 ? getenv(GUEST_TTY_VARIABLE) ?: path : path;
}

int open(const char *path, int flags, ...)
{
    unsigned mode = 0;
    va_list more;

    va_start(more, flags);
    if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE)
        mode = va_arg(more, unsigned);
    va_end(more);
    return (int)syscall(SYS_openat, AT_FDCWD, redirected(path), flags, mode);
}
