/* SPDX-License-Identifier: MIT */
#include "bpf/loader/proc.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum {
    MAX_PROC_FILE = 1 << 20,
};

/* The rest of the line of /proc/PID/FILE that starts with `label`, or NULL. */
static char *proc_field(pid_t pid, const char *file, const char *label)
{
    autofree char *path = xasprintf("/proc/%d/%s", pid, file);
    autotext struct text contents = {0};

    if (!file_read(AT_FDCWD, path, MAX_PROC_FILE, &contents))
        return NULL;
    for (char *rest = contents.data; rest;) {
        const char *value = string_after(strsep(&rest, "\n"), label);

        if (value)
            return xstrdup(value);
    }
    return NULL;
}

/* The first number of a field, or -1. */
static int64_t number_field(pid_t pid, const char *file, const char *label)
{
    autofree char *field = proc_field(pid, file, label);
    char *rest = field;
    uint64_t number;

    return field && string_to_number(strsep(&rest, "\t"), UINT32_MAX, &number) ? (int64_t)number
                                                                               : -1;
}

bool proc_belongs_to(pid_t pid, uid_t user)
{
    return number_field(pid, "status", "Uid:\t") == user;
}

pid_t proc_pid_of(int pidfd)
{
    autofree char *file = xasprintf("fdinfo/%d", pidfd);
    int64_t pid = number_field(getpid(), file, "Pid:\t");

    return pid > 0 ? (pid_t)pid : -1;
}

pid_t proc_verified_init(int pidfd, pid_t launcher, uid_t owner)
{
    pid_t pid = proc_pid_of(pidfd);
    autofree char *pids = proc_field(pid, "status", "NSpid:\t");
    bool genuine = pids && string_ends_with(pids, "\t1") &&
                   number_field(pid, "status", "PPid:\t") == launcher &&
                   proc_belongs_to(pid, owner);

    /* If it is still unreaped, its pid named no other process while we were reading. */
    return genuine && proc_pid_of(pidfd) == pid ? pid : -1;
}
