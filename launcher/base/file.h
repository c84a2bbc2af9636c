/* SPDX-License-Identifier: MIT */
/* Bounded file access that a hostile file cannot redirect or stall. Failures set errno. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/text.h"

/* musl lacks these. */
#ifndef ALLPERMS
#define ACCESSPERMS 0777
#define ALLPERMS 07777
#endif

/*
 * Opens `path` with O_CLOEXEC, refusing a symlink in any component. With O_PATH | O_NOFOLLOW the
 * last component may be one, and the link itself is opened.
 */
int file_open_exact(int dir, const char *path, int flags, mode_t mode);
/* Has another function do that, in a process whose seccomp filter refuses openat2(). */
void file_set_exact_opener(int (*opener)(int dir, const char *path, int flags, mode_t mode));

/* Appends all that `fd` yields to `out`; fails with EFBIG past `limit` bytes. */
bool file_read_fd(int fd, size_t limit, struct text *out);
/* As file_read_fd(), for a regular file only (EINVAL otherwise), so a FIFO cannot block. */
bool file_read_regular(int fd, size_t limit, struct text *out);
/* The same by path. It follows symlinks, so trusted code uses host_read() instead. */
bool file_read(int dir, const char *path, size_t limit, struct text *out);
/* As file_read(), and no symlink is followed. */
bool file_read_exact(int dir, const char *path, size_t limit, struct text *out);
/*
 * Moves `*at` past any hole, and reads at most `size` bytes of the data there. Returns how many, 0
 * if only a hole is left, or -1.
 */
ssize_t file_read_data(int fd, off_t *at, void *block, size_t size);

bool file_write_all(int fd, const void *bytes, size_t length);
/* Writes to an existing file, such as one in /proc or a cgroup. */
bool file_write_string(int dir, const char *path, const char *string);
/* Replaces `name` in `dir` by rename, so that readers see the old contents or the new. */
bool file_replace(int dir, const char *name, const struct text *contents, mode_t mode);

/* Whether anyone has the file at `fd` open for writing. If not, nobody can until `fd` is closed. */
bool file_has_writer(int fd);

/* Creates the folder `path` and any missing parents. */
bool file_make_folders(const char *path, mode_t mode);
/* Opens a folder for listing, following no symlink. */
DIR *file_open_folder(int dir, const char *path);
/* The next entry other than "." and "..", with d_type filled in; NULL at the end. */
struct dirent *file_next_entry(DIR *folder);
/* Removes `name` and all beneath it, whatever its depth and modes, following no symlink. */
bool file_remove_tree(int dir, const char *name);
