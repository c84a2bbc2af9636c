/* SPDX-License-Identifier: MIT */
#include "base/stall.h"

#include <errno.h>
#include <fnmatch.h>
#include <mntent.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/path_text.h"
#include "base/process.h"
#include "base/report.h"
#include "base/text.h"

enum {
    FIRST_TIMEOUT_MS = 2000, /* it halves with each stalled mount, which bounds the sum */
    LEAST_TIMEOUT_MS = 100,
};

struct remote {
    char *folder;
    enum {
        UNPROBED,
        ANSWERS,
        STALLED
    } state;
};

static bool listed;
static VEC(struct remote) remotes;
static strings automounts; /* each name in one of these may become a mount of its own */

static bool is_remote(const char *type)
{
    static const char *const types[] = {"fuse*", "nfs*", "cifs",   "smb*", "9p",     "virtiofs",
                                        "ceph",  "afs",  "lustre", "gpfs", "beegfs", "autofs"};

    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (fnmatch(types[i], type, 0) == 0)
            return true;
    return false;
}

static void add_remote(const char *folder)
{
    autofree char *current = getcwd(NULL, 0);

    vec_each (remote, &remotes)
        if (string_equal(remote->folder, folder))
            return;
    if (!path_within(current ?: "", folder) && !path_within(getenv("HOME") ?: "", folder))
        vec_push(&remotes, (struct remote){xstrdup(folder), UNPROBED});
}

static void list_remotes(void)
{
    if (listed)
        return;
    listed = true;
    FILE *table = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; table && (mount = getmntent(table));) {
        if (is_remote(mount->mnt_type))
            add_remote(mount->mnt_dir);
        if (string_equal(mount->mnt_type, "autofs") && hasmntopt(mount, "indirect"))
            vec_push(&automounts, xstrdup(mount->mnt_dir));
    }
    if (table)
        endmntent(table);
}

/* The child may hang for good, so it closes the caller's pipes. statfs() is never cached. */
static _Noreturn void probe(const char *folder, int link)
{
    struct statfs system;
    struct stat info;

    prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    process_close_others(&link, 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    (void)!statfs(folder, &system);
    (void)!stat(folder, &info);
    _exit(0);
}

static bool answers(const char *folder)
{
    static int timeout = FIRST_TIMEOUT_MS;
    int pair[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();

    if (child < 0)
        die_errno("cannot check that %s answers", folder);
    if (child == 0)
        probe(folder, pair[1]);
    close(pair[1]);
    autoclose int link = pair[0];
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){link, POLLIN, 0}, 1, timeout)) > 0) {
        process_wait(child);
        return true;
    }
    kill(child, SIGKILL);
    report_with_fix(
        error_of("%s did not answer in %g s, so it is skipped", folder, timeout / 1000.0),
        "bring its server back, or unmount it with `umount -l`");
    timeout = timeout / 2 > LEAST_TIMEOUT_MS ? timeout / 2 : LEAST_TIMEOUT_MS;
    return false;
}

static bool (*prober)(const char *folder) = answers;

void stall_set_prober(bool (*other)(const char *folder))
{
    prober = other;
    listed = !other;
    list_remotes();
}

bool stall_at(const char *path)
{
    list_remotes();
    vec_each (folder, &automounts)
        if (path_within(path, *folder) && !strchr(path_relative(path, *folder), '/'))
            add_remote(path);
    vec_each (remote, &remotes) {
        if (!path_within(path, remote->folder))
            continue;
        if (remote->state == UNPROBED)
            remote->state = prober(remote->folder) ? ANSWERS : STALLED;
        if (remote->state == STALLED) {
            errno = ETIMEDOUT;
            return true;
        }
    }
    return false;
}

bool stall_is_possible(void)
{
    list_remotes();
    return remotes.count + automounts.count > 0;
}
