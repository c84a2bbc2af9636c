/* SPDX-License-Identifier: MIT */
/*
 * What keeps the box from the processes that it can see there:
 *
 * - Their memory, variables, descriptors and root take the right to trace them, which a process
 *   never has over another user namespace. The helpers that share the box's are undumpable.
 * - A signal, even one sent through a /proc folder, does not leave the box's pid namespace.
 * - Files such as oom_score_adj ask only for the same uid, so the copy is read-only.
 * - Anyone may read their arguments and network tables, so those that exist now are covered. That
 *   includes whatever started agentjail, whose arguments often hold a job's whole script. A
 *   thread that one of them starts later has a folder of its own, which nothing covers.
 */
#include "init/host_proc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"
#include "init/mount.h"

#define COVER "process"

int host_proc_clone(void)
{
    int proc = mount_clone(AT_FDCWD, "/proc");

    if (proc < 0 || !mount_restrict(proc,
                                    ATTRIBUTE_READ_ONLY | ATTRIBUTE_NO_SETUID |
                                        ATTRIBUTE_NO_DEVICES | ATTRIBUTE_NO_EXEC,
                                    true))
        die_errno("cannot bind-mount /proc");
    return proc;
}

static void cover(int proc, int stage, const char *id)
{
    autoclose int empty = mount_clone(stage, COVER);

    if (empty < 0 || !mount_restrict(empty, ATTRIBUTE_READ_ONLY, false))
        die_errno("cannot cover /proc/%s", id);
    autoclose int folder = file_open_exact(proc, id, O_PATH | O_DIRECTORY, 0);
    /* It may have ended, or be closed to us by hidepid. */
    if ((folder < 0 || !mount_attach(empty, folder)) && errno != ENOENT && errno != ESRCH)
        die_errno("cannot cover /proc/%s", id);
}

/* Each thread has a folder too, which /proc does not list. */
static void cover_process(int proc, int stage, const char *pid)
{
    autofree char *path = xasprintf("%s/task", pid);
    autodir DIR *threads = file_open_folder(proc, path);

    for (struct dirent *entry; threads && (entry = file_next_entry(threads));)
        if (!string_equal(entry->d_name, pid))
            cover(proc, stage, entry->d_name);
    cover(proc, stage, pid);
}

void host_proc_cover(int proc, int stage)
{
    autodir DIR *processes = file_open_folder(proc, ".");
    char self[16] = "";

    if (!processes || readlinkat(proc, "self", self, sizeof(self) - 1) < 0 ||
        mkdirat(stage, COVER, 0555) < 0)
        die_errno("cannot cover the other processes in /proc");
    for (struct dirent *entry; (entry = file_next_entry(processes));)
        if (isdigit((unsigned char)*entry->d_name) && !string_equal(entry->d_name, self))
            cover_process(proc, stage, entry->d_name);
}
