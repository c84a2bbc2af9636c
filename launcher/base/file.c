/* SPDX-License-Identifier: MIT */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LEAST_READ = 512,
    READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    REMOVE_DEPTH = 64,
};

static int open_with_openat2(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_NO_SYMLINKS,
    };

    return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

static int (*exact_opener)(int dir, const char *path, int flags, mode_t mode) = open_with_openat2;

void file_set_exact_opener(int (*opener)(int dir, const char *path, int flags, mode_t mode))
{
    exact_opener = opener;
}

int file_open_exact(int dir, const char *path, int flags, mode_t mode)
{
    return exact_opener(dir, path, flags, mode);
}

bool file_read_fd(int fd, size_t limit, struct text *out)
{
    text_add(out, "");
    for (size_t total = 0;;) {
        text_reserve(out, LEAST_READ);
        ssize_t count = read(fd, out->data + out->length, out->capacity - out->length - 1);

        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count == 0;
        total += (size_t)count;
        out->length += total > limit ? 0 : (size_t)count;
        out->data[out->length] = '\0';
        if (total > limit) {
            errno = EFBIG;
            return false;
        }
    }
}

bool file_read_regular(int fd, size_t limit, struct text *out)
{
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0)
        return false;
    if (!S_ISREG(info.st_mode)) {
        errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
        return false;
    }
    if ((size_t)info.st_size <= limit)
        text_reserve(out, (size_t)info.st_size + LEAST_READ);
    return file_read_fd(fd, limit, out);
}

bool file_read(int dir, const char *path, size_t limit, struct text *out)
{
    autoclose int fd = openat(dir, path, READ_FLAGS);

    return file_read_regular(fd, limit, out);
}

bool file_read_exact(int dir, const char *path, size_t limit, struct text *out)
{
    autoclose int fd = file_open_exact(dir, path, READ_FLAGS, 0);

    return file_read_regular(fd, limit, out);
}

ssize_t file_read_data(int fd, off_t *at, void *block, size_t size)
{
    off_t start = lseek(fd, *at, SEEK_DATA);
    off_t end = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);

    if (end < 0)
        return errno == ENXIO ? 0 : -1;
    *at = start;
    return pread(fd, block, end - start < (off_t)size ? (size_t)(end - start) : size, start);
}

bool file_write_all(int fd, const void *bytes, size_t length)
{
    for (const char *at = bytes; length > 0;) {
        ssize_t count = write(fd, at, length);
        /* A descriptor shared with the box may have been left non-blocking. */
        if (count < 0 && errno == EAGAIN && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 5000) > 0)
            continue;
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return false;
        at += count;
        length -= (size_t)count;
    }
    return true;
}

bool file_write_string(int dir, const char *path, const char *string)
{
    autoclose int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && file_write_all(fd, string, strlen(string));
}

static char *temporary_name(void)
{
    uint64_t nonce;

    if (getrandom(&nonce, sizeof(nonce), 0) < 0)
        return NULL;
    return xasprintf(".agentjail-%016llx", (unsigned long long)nonce);
}

bool file_replace(int dir, const char *name, const struct text *contents, mode_t mode)
{
    autofree char *temporary = temporary_name();
    autoclose int fd =
        temporary ? openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;

    if (fd < 0)
        return false;
    if (file_write_all(fd, contents->data, contents->length) &&
        renameat(dir, temporary, dir, name) == 0)
        return true;
    int cause = errno;
    unlinkat(dir, temporary, 0);
    errno = cause;
    return false;
}

bool file_has_writer(int fd)
{
    return fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

bool file_make_folders(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return false;
    autofree char *parent = xstrndup(path, (size_t)(slash - path));
    return file_make_folders(parent, mode) && (mkdir(path, mode) == 0 || errno == EEXIST);
}

DIR *file_open_folder(int dir, const char *path)
{
    autoclose int fd = file_open_exact(dir, path, O_RDONLY | O_DIRECTORY, 0);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (folder)
        take_fd(&fd);
    return folder;
}

struct dirent *file_next_entry(DIR *folder)
{
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat info;

        if (string_equal(entry->d_name, ".") || string_equal(entry->d_name, ".."))
            continue;
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            entry->d_type = IFTODT(info.st_mode);
        return entry;
    }
    return NULL;
}

/* Folders deeper than REMOVE_DEPTH are moved up into `top`, which bounds stack and descriptors. */
static bool remove_entry(int top, int dir, const char *name, unsigned depth)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    (void)!fchmodat(dir, name, 0700, AT_SYMLINK_NOFOLLOW);
    if (depth == REMOVE_DEPTH) {
        autofree char *moved = temporary_name();
        return moved && renameat(dir, name, top, moved) == 0;
    }
    autodir DIR *folder = file_open_folder(dir, name);
    if (!folder)
        return false;
    for (bool removed = true; removed; rewinddir(folder)) {
        removed = false;
        for (struct dirent *entry; (entry = file_next_entry(folder)); removed = true)
            if (!remove_entry(depth ? top : dirfd(folder), dirfd(folder), entry->d_name, depth + 1))
                return false;
    }
    return unlinkat(dir, name, AT_REMOVEDIR) == 0;
}

bool file_remove_tree(int dir, const char *name)
{
    return remove_entry(-1, dir, name, 0);
}
