/* SPDX-License-Identifier: MIT */
#include "supervisor/events/logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"

enum {
    FLAGS = O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    MODE = 0600,
};

static bool refuse(struct error *error, const char *path, const char *cause)
{
    return error_set_with_fix(error, error_of("cannot write the log %s: %s", path, cause),
                              "name another file with --log");
}

/* False, with errno, if the file is not open. */
static bool begin_spool(struct logfile *file)
{
    file->spool.stream = (struct nonblocking){.fd = file->fd};
    if (file->fd >= 0 && file->stream)
        file->spool.stream = nonblocking_open(file->fd);
    return file->spool.stream.fd >= 0;
}

bool logfile_create(struct logfile *file, const char *path, struct error *error)
{
    int flags = FLAGS | O_WRONLY | O_CREAT | O_EXCL;

    *file = (struct logfile){.fd = host_open(path, flags, HOST_CONTAINED)};
    if (file->fd < 0 && errno == ENOENT) {
        autofree char *folder = path_parent(path);
        autoclose int made = host_make_folder(folder);
        if (made >= 0)
            file->fd = host_open(path, flags, HOST_CONTAINED);
    }
    if (file->fd < 0 && errno == EXDEV && !host_trusts(path, HOST_CONTAINED, error))
        return error_set_because(error, error, "cannot write the log %s", path);
    return begin_spool(file) || refuse(error, path, strerror(errno));
}

/* The descriptor that a name such as /dev/stderr stands for, or -1. */
static int named_descriptor(const char *path)
{
    const char *digits = string_after(path, "/dev/fd/");
    uint64_t number;

    if (string_equal(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (string_equal(path, "/dev/stderr"))
        return STDERR_FILENO;
    if (!digits)
        digits = string_after(path, "/proc/self/fd/");
    return digits && string_to_number(digits, INT_MAX, &number) ? (int)number : -1;
}

static bool check_links(const struct policy *policy, const struct path_walk *walk,
                        struct error *error)
{
    struct stat info;

    if (lstat(policy->log, &info) == 0 && S_ISLNK(info.st_mode))
        return refuse(error, policy->log, "it is a symbolic link");
    const char *link = host_planted_link(walk);
    autofree char *cause =
        link ? xasprintf("%s is a symbolic link that a box could have made", link) : NULL;
    return !link || refuse(error, policy->log, cause);
}

static bool adopt_regular(struct logfile *file, const char *path, const struct stat *info,
                          struct error *error)
{
    char last = '\n';

    if (info->st_nlink != 1)
        return refuse(error, path, "it has another hard link, through which it could be changed");
    if ((info->st_mode & ALLPERMS) != MODE && info->st_uid == geteuid())
        (void)!fchmod(file->fd, MODE); /* Some filesystems have no modes. */
    if (info->st_size > 0 && pread(file->fd, &last, 1, info->st_size - 1) < 0)
        return refuse(error, path, strerror(errno));
    file->spool.torn = last != '\n';
    return true;
}

static bool open_path(struct logfile *file, const struct policy *policy, struct error *error)
{
    autowalk struct path_walk walk = path_walk(policy->log);
    struct stat info;

    if (!check_links(policy, &walk, error))
        return false;
    file->stream = !walk.missing && (S_ISFIFO(walk.info.st_mode) || S_ISCHR(walk.info.st_mode));
    if (file->stream && host_box_writes(walk.path))
        return refuse(error, policy->log, "it is not a regular file");
    if (walk.missing && walk.error == ENOENT && !string_equal(walk.missing, walk.path))
        return refuse(error, policy->log, "its folder does not exist");

    int access = file->stream ? O_WRONLY : O_RDWR | O_CREAT;
    file->fd = file_open_exact(AT_FDCWD, walk.path, FLAGS | access, MODE);
    if (file->fd < 0 || fstat(file->fd, &info) < 0)
        return refuse(error, policy->log,
                      file->stream && errno == ENXIO ? "nothing reads it" : strerror(errno));
    if (S_ISREG(info.st_mode) == file->stream)
        return refuse(error, policy->log, "it is not a regular file");
    return file->stream || adopt_regular(file, policy->log, &info, error);
}

bool logfile_open(struct logfile *file, const struct policy *policy, struct error *error)
{
    int named = named_descriptor(policy->log);

    *file = (struct logfile){.fd = -1};
    if (named >= 0) {
        /* Our own descriptors are all close-on-exec, so any other came from the caller. */
        if (fcntl(named, F_GETFD) != 0)
            return refuse(error, policy->log, "that descriptor is not open");
        vec_each (kept, &policy->kept_fds)
            if (*kept == named)
                return refuse(error, policy->log, "--keep-fd hands that descriptor to the box");
        file->stream = true;
        file->fd = named;
    } else if (!open_path(file, policy, error)) {
        release_fd(&file->fd);
        return false;
    }
    return begin_spool(file) || refuse(error, policy->log, strerror(errno));
}

/* Ends a line that was cut short, so that the next can be read. If that fails, the next is lost. */
static bool end_torn_line(struct spool *spool)
{
    return !spool->torn || !spool_is_empty(spool) || spool_add(spool, "\n", 1);
}

bool logfile_append(struct logfile *file, const char *bytes, size_t length)
{
    return end_torn_line(&file->spool) && spool_add(&file->spool, bytes, length);
}

void logfile_commit(struct logfile *file, const char *bytes, size_t length, struct receipt *receipt)
{
    if (end_torn_line(&file->spool))
        spool_commit(&file->spool, bytes, length, receipt);
    else
        receipt->done(receipt, false);
}
