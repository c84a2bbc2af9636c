/* SPDX-License-Identifier: MIT */
#include "tiers/process/tty_wait_probe.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"

enum {
    MAX_STEPS = 4096, /* threads and descriptors that one probe looks at */
    MAX_FDS = 1024,
    MAX_INFO = 64 * 1024,
};

struct probe {
    dev_t terminal;
    int steps;
    int thread; /* its folder in /proc */
};

static bool is_terminal(struct probe *probe, long fd)
{
    char path[32], target[32];
    struct stat status;

    if (++probe->steps > MAX_STEPS)
        return true;
    snprintf(path, sizeof(path), "fd/%ld", fd);
    /* The name comes first: stat() could stall on a file system that the box serves. */
    if (readlinkat(probe->thread, path, target, sizeof(target)) < 5 ||
        memcmp(target, "/dev/", 5) != 0)
        return false;
    return fstatat(probe->thread, path, &status, 0) == 0 && S_ISCHR(status.st_mode) &&
           (status.st_rdev == probe->terminal || status.st_rdev == makedev(5, 0));
}

static size_t read_memory(const struct probe *probe, unsigned long address, void *out, size_t size)
{
    autoclose int memory = file_open_exact(probe->thread, "mem", O_RDONLY, 0);
    ssize_t length = memory < 0 ? -1 : pread(memory, out, size, (off_t)address);

    return length < 0 ? 0 : (size_t)length;
}

static bool polls(struct probe *probe, unsigned long address, unsigned long count)
{
    struct pollfd fds[MAX_FDS];
    size_t size = (count < MAX_FDS ? count : MAX_FDS) * sizeof(*fds);

    count = read_memory(probe, address, fds, size) / sizeof(*fds);
    for (size_t i = 0; i < count; i++)
        if ((fds[i].events & (POLLIN | POLLRDNORM)) && is_terminal(probe, fds[i].fd))
            return true;
    return false;
}

static bool selects(struct probe *probe, unsigned long count, unsigned long address)
{
    unsigned char set[MAX_FDS / CHAR_BIT] = {0};

    read_memory(probe, address, set, sizeof(set));
    for (unsigned fd = 0; fd < count && fd < MAX_FDS; fd++)
        if ((set[fd / CHAR_BIT] >> (fd % CHAR_BIT) & 1) && is_terminal(probe, fd))
            return true;
    return false;
}

static bool epolls(struct probe *probe, unsigned long epoll)
{
    autotext struct text info = {0};
    char path[32];

    snprintf(path, sizeof(path), "fdinfo/%lu", epoll);
    if (!file_read_exact(probe->thread, path, MAX_INFO, &info))
        return errno == EFBIG;
    /* Each watch is a line "tfd: FD events: HEX ...". */
    for (char *at = info.data; at && (at = strstr(at, "tfd:"));) {
        long fd = strtol(at + strlen("tfd:"), &at, 10);
        const char *events = string_after(at, " events:");
        if (events && (strtoul(events, NULL, 16) & POLLIN) && is_terminal(probe, fd))
            return true;
    }
    return false;
}

static bool thread_waits(struct probe *probe)
{
    autotext struct text call = {0};
    char *rest;

    if (++probe->steps > MAX_STEPS)
        return true;
    if (!file_read_exact(probe->thread, "syscall", 1024, &call))
        return errno == EACCES || errno == EPERM;
    if (!isdigit((unsigned char)*text_string(&call)))
        return false;

    long number = strtol(call.data, &rest, 10);
    unsigned long first = strtoul(rest, &rest, 16);
    unsigned long second = strtoul(rest, NULL, 16);
    switch (number) {
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
    case SYS_restart_syscall: /* as a poll() goes on after a stop, with the same arguments */
        return polls(probe, first, second);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return selects(probe, first, second);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_epoll_pwait:
        return epolls(probe, first);
    default:
        return false;
    }
}

static bool process_waits(struct probe *probe, int proc, const char *pid)
{
    autofree char *path = xasprintf("%s/task", pid);
    autodir DIR *threads = file_open_folder(proc, path);

    for (struct dirent *entry; threads && (entry = file_next_entry(threads));) {
        autoclose int thread = file_open_exact(dirfd(threads), entry->d_name, O_PATH, 0);
        probe->thread = thread;
        if (thread >= 0 && thread_waits(probe))
            return true;
    }
    return false;
}

/* The host's /proc also lists processes outside the box, and init under another number. */
static bool may_be_commands(int proc, const char *pid)
{
    autofree char *path = xasprintf("%s/status", pid);
    autotext struct text status = {0};
    char *rest;

    file_read_exact(proc, path, MAX_INFO, &status);
    const char *numbers = strstr(text_string(&status), "\nNSpid:");
    return numbers && strtol(numbers + strlen("\nNSpid:"), &rest, 10) > 0 && *rest == '\t' &&
           strtol(rest, NULL, 10) != 1;
}

static bool anyone_waits(dev_t terminal, int root)
{
    struct probe probe = {.terminal = terminal};
    autodir DIR *proc = file_open_folder(root, "proc");
    struct statvfs mount;

    if (!proc || fstatvfs(dirfd(proc), &mount) < 0)
        return true;
    bool is_hosts = mount.f_flag & ST_RDONLY;
    for (struct dirent *entry; (entry = file_next_entry(proc));)
        if (isdigit((unsigned char)entry->d_name[0]) &&
            (is_hosts ? may_be_commands(dirfd(proc), entry->d_name)
                      : !string_equal(entry->d_name, "1")) &&
            process_waits(&probe, dirfd(proc), entry->d_name))
            return true;
    return false;
}

bool tty_wait_probe_waiting(int slave, int root)
{
    struct stat status;
    char nothing;

    /* A blocked reader holds the line discipline's lock, which even an empty read needs. */
    if (read(slave, &nothing, 0) < 0 || fstat(slave, &status) < 0)
        return true;
    return anyone_waits(status.st_rdev, root);
}
