/* SPDX-License-Identifier: MIT */
/*
 * A path is judged and then opened with no symlink followed, so a box cannot swap one in between.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"

/* As host_resolve(), but the last component may be missing if `creating`. */
static char *resolve(const char *path, enum host_trust trust, bool creating)
{
    autofree char *absolute = path_absolute(path);
    autowalk struct path_walk walk = path_walk(absolute);

    if (!*path || (walk.missing && !(creating && string_equal(walk.missing, walk.path))))
        errno = *path ? walk.error : ENOENT;
    else if (!host_trusts_walk(&walk, trust, NULL))
        errno = EXDEV;
    else
        return take_memory(&walk.path);
    return NULL;
}

char *host_resolve(const char *path, enum host_trust trust)
{
    return resolve(path, trust, false);
}

char *host_state_path(const char *path)
{
    autowalk struct path_walk walk = path_walk(path);

    return host_trusts_walk(&walk, HOST_CONTAINED, NULL) ? take_memory(&walk.path) : xstrdup(path);
}

static int open_judged(const char *path, int flags, enum host_trust trust)
{
    struct stat info;

    /* A path with no symlink is contained, and most have none. */
    if (trust == HOST_CONTAINED) {
        int fd = file_open_exact(AT_FDCWD, path, flags, 0600);
        if (fd >= 0 || errno != ELOOP)
            return fd;
    }
    if ((flags & (O_NOFOLLOW | O_EXCL)) && lstat(path, &info) == 0 && S_ISLNK(info.st_mode)) {
        errno = flags & O_EXCL ? EEXIST : ELOOP;
        return -1;
    }
    autofree char *real = resolve(path, trust, flags & O_CREAT);
    return real ? file_open_exact(AT_FDCWD, real, flags, 0600) : -1;
}

int host_open(const char *path, int flags, enum host_trust trust)
{
    struct stat info;

    flags |= flags & O_PATH ? O_CLOEXEC : O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    if (!path_within(path, "/proc") && path_stalls(path))
        return -1;
    if (trust == HOST_ANY)
        return open(path, flags, 0600);
    autoclose int fd = open_judged(path, flags, trust);
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode))
        return take_fd(&fd);
    errno = EINVAL;
    return -1;
}

bool host_read(const char *path, enum host_trust trust, size_t limit, struct text *out)
{
    autoclose int fd = host_open(path, O_RDONLY, trust);

    return file_read_regular(fd, limit, out);
}

DIR *host_list(const char *path, enum host_trust trust)
{
    autoclose int fd = host_open(path, O_RDONLY | O_DIRECTORY, trust);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (folder)
        take_fd(&fd);
    return folder;
}

int host_make_folder(const char *path)
{
    int fd = host_open(path, O_RDONLY | O_DIRECTORY, HOST_CONTAINED);

    if (fd >= 0 || errno != ENOENT)
        return fd;
    autofree char *absolute = path_absolute(path);
    autofree char *above = path_parent(absolute);
    autoclose int parent = host_make_folder(above);
    if (parent < 0 || (mkdirat(parent, path_name(absolute), 0700) < 0 && errno != EEXIST))
        return -1;
    return host_open(path, O_RDONLY | O_DIRECTORY, HOST_CONTAINED);
}
