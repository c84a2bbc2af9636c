/* SPDX-License-Identifier: MIT */
/*
 * Old releases of gVisor, Debian 12's among them, refuse AT_NO_AUTOMOUNT, and ls and
 * stat pass it. It means nothing there, so this library leaves it out. Only such a guest loads it.
 */
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);
int statx(int folder, const char *path, int flags, unsigned mask, void *result);

int statx(int folder, const char *path, int flags, unsigned mask, void *result)
{
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, result);
}
