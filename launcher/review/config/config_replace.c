/* SPDX-License-Identifier: MIT */
#include "review/config/config_replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum {
    /* A write within one page cannot be cut short by a signal or by a full disk. */
    PAGE_BYTES = 4096,
};

/* Our lock has mode 0, which tells it from one of git's. */
void config_replace_tidy(int folder, const char *name)
{
    autofree char *lock = xasprintf("%s.lock", name);
    autofree char *draft = xasprintf("%s.agentjail", name);
    struct stat info;
    int cause = errno;

    if (fstatat(folder, lock, &info, AT_SYMLINK_NOFOLLOW) == 0 && info.st_mode == S_IFREG) {
        unlinkat(folder, draft, 0);
        unlinkat(folder, lock, 0);
    }
    errno = cause;
}

static bool still_holds(int folder, const char *name, const struct text *expected)
{
    autotext struct text now = {0};
    bool read = file_read_exact(folder, name, expected->length, &now) || errno == ENOENT;

    errno = ESTALE;
    return read && now.length == expected->length &&
           memcmp(text_string(&now), text_string(expected), now.length) == 0;
}

/* Blank lines cover the old end, so the file is valid before it is truncated too. */
static bool overwrite(int fd, const struct text *old, const struct text *contents)
{
    autotext struct text padded = {0};

    text_add_bytes(&padded, text_string(contents), contents->length);
    while (padded.length < old->length)
        text_add(&padded, "\n");
    bool written = file_write_all(fd, padded.data, padded.length);
    int cause = errno;
    if (!written)
        (void)!pwrite(fd, text_string(old), old->length, 0);
    (void)!ftruncate(fd, (off_t)(written ? contents->length : old->length));
    errno = cause;
    return written && fsync(fd) == 0;
}

static bool write_locked(int folder, const char *name, const struct text *expected,
                         const struct text *contents, bool keep_inode)
{
    autofree char *draft = xasprintf("%s.agentjail", name);
    struct stat info;

    if (expected && !still_holds(folder, name, expected))
        return false;
    bool exists = expected && fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (keep_inode && exists && info.st_nlink == 1 && expected->length <= PAGE_BYTES &&
        contents->length <= PAGE_BYTES) {
        autoclose int same = file_open_exact(folder, name, O_WRONLY | O_NONBLOCK | O_NOCTTY, 0);

        return same >= 0 && overwrite(same, expected, contents);
    }
    unlinkat(folder, draft, 0);
    autoclose int fd =
        file_open_exact(folder, draft, O_WRONLY | O_CREAT | O_EXCL, exists ? 0600 : 0644);
    if (fd >= 0 && exists) {
        (void)!fchown(fd, geteuid() == 0 ? info.st_uid : (uid_t)-1, info.st_gid);
        (void)!fchmod(fd, info.st_mode & ACCESSPERMS);
    }
    bool done = fd >= 0 && file_write_all(fd, contents->data, contents->length) &&
                (!exists || fsync(fd) == 0) && renameat(folder, draft, folder, name) == 0;
    int cause = errno;
    if (!done)
        unlinkat(folder, draft, 0);
    errno = cause;
    return done;
}

bool config_replace(int folder, const char *name, const struct text *expected,
                    const struct text *contents, bool keep_inode)
{
    autofree char *lock = xasprintf("%s.lock", name);

    config_replace_tidy(folder, name);
    autoclose int fd = file_open_exact(folder, lock, O_WRONLY | O_CREAT | O_EXCL, 0);
    if (fd < 0)
        return false;
    release_fd(&fd);
    bool done = write_locked(folder, name, expected, contents, keep_inode);
    int cause = errno;
    unlinkat(folder, lock, 0);
    errno = cause;
    return done;
}
