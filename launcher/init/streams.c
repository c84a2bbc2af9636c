/* SPDX-License-Identifier: MIT */
#include "init/streams.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/report.h"
#include "host/host.h"
#include "init/mount.h"

/* The descriptor belongs to a mount of the host's namespace, so the file is found again by name. */
static int open_read_only(int fd, const struct stat *original)
{
    autofree char *link = xasprintf("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = "";
    struct stat found;

    if (readlink(link, path, sizeof(path) - 1) < 0)
        return -1;
    autoclose int file = file_open_exact(AT_FDCWD, path, O_PATH, 0);
    autoclose int view = file < 0 ? -1 : mount_clone(file, "");
    if (view < 0 || fstat(view, &found) < 0 || found.st_dev != original->st_dev ||
        found.st_ino != original->st_ino || !mount_restrict(view, ATTRIBUTE_READ_ONLY, false))
        return -1;
    autofree char *again = xasprintf("/proc/self/fd/%d", view);
    autoclose int sealed = host_open(again, O_RDONLY, HOST_ANY);
    return sealed >= 0 && fcntl(sealed, F_SETFL, 0) == 0 ? take_fd(&sealed) : -1;
}

/* Through /proc/self/fd, a file that was opened for reading can be opened again for writing. */
static void seal(int fd, const struct stat *info)
{
    autofree char *link = xasprintf("/proc/self/fd/%d", fd);

    if (info->st_uid != getuid() && access(link, W_OK) < 0)
        return;
    autoclose int sealed = open_read_only(fd, info);
    if (sealed < 0 || lseek(sealed, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0 || dup2(sealed, fd) < 0)
        die_with_fix(error_of("cannot keep the box from writing to the file on descriptor %d", fd),
                     "pass it through a pipe, as in `cat FILE | agentjail ...`");
}

static void confine(int fd)
{
    struct stat info;

    if (fstat(fd, &info) < 0)
        die_errno("cannot look at descriptor %d", fd);
    if (S_ISDIR(info.st_mode))
        die_with_fix(
            error_of("descriptor %d is a folder, which would lead the box to the host's files", fd),
            "show it with --ro instead");
    if (S_ISREG(info.st_mode) && info.st_nlink > 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        seal(fd, &info);
}

void streams_confine(const struct policy *policy)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        confine(fd);
    vec_each (fd, &policy->kept_fds)
        confine(*fd);
}

/* Even a connected socket can be aimed anew, past the rules. */
static const char *objection_to(int fd)
{
    int family = AF_UNIX;
    struct stat info;

    /* Our own descriptors are all close-on-exec. */
    if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &info) < 0)
        return "is not open";
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    if (family != AF_UNIX)
        return "is a socket of the host's network, which no rule would bind";
    if (isatty(fd))
        return "is a terminal, which a box may reach only through its own";
    if ((fcntl(fd, F_GETFL) & O_PATH) || !(info.st_mode & S_IFMT) || S_ISBLK(info.st_mode))
        return "is not an open file, a pipe or a local socket";
    return NULL;
}

void streams_check_kept(const struct policy *policy)
{
    vec_each (fd, &policy->kept_fds) {
        const char *objection = objection_to(*fd);

        if (policy->tier != TIER_PROCESS)
            die_with_fix(error_of("--keep-fd works only with --tier process"),
                         "use stdin and stdout, or a file with --ro or --rw");
        if (objection)
            die_with_fix(error_of("--keep-fd: descriptor %d %s", *fd, objection),
                         "open it on a file or a pipe, as in %d>FILE", *fd);
    }
}

void streams_close_others(const struct policy *policy, int control)
{
    VEC(int) kept = {0};

    vec_push(&kept, control);
    vec_each (fd, &policy->kept_fds)
        vec_push(&kept, *fd);
    process_close_others(kept.items, kept.count);
    free(kept.items);
}

void streams_close_kept(const struct policy *policy)
{
    vec_each (fd, &policy->kept_fds)
        close(*fd);
}
