/* SPDX-License-Identifier: MIT */
#include "scanner/review/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "proto/file_change.h"

enum {
    BLOCK_BYTES = 1 << 16,
};

static int open_to_read(int folder, const char *name)
{
    return file_open_exact(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

bool contents_read(int folder, const char *name, size_t limit, struct text *out)
{
    autoclose int fd = open_to_read(folder, name);
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0)
        return false;
    bool too_large =
        info.st_size > (off_t)limit || (info.st_size > 0 && lseek(fd, 0, SEEK_HOLE) < info.st_size);
    errno = S_ISREG(info.st_mode) ? EFBIG : EINVAL;
    return S_ISREG(info.st_mode) && !too_large && lseek(fd, 0, SEEK_SET) == 0 &&
           file_read_fd(fd, limit, out);
}

/* Whether all the data of one file is at the same place in the other. */
static bool is_within(int one, int other)
{
    static char first[BLOCK_BYTES];
    static char second[BLOCK_BYTES];
    ssize_t count;

    for (off_t at = 0; (count = file_read_data(one, &at, first, BLOCK_BYTES)) > 0; at += count)
        if (pread(other, second, (size_t)count, at) != count ||
            memcmp(first, second, (size_t)count) != 0)
            return false;
    return count == 0;
}

bool contents_equal(int first, int second, const char *name)
{
    autoclose int one = open_to_read(first, name);
    autoclose int other = open_to_read(second, name);
    off_t size = lseek(one, 0, SEEK_END);

    return size >= 0 && size == lseek(other, 0, SEEK_END) && is_within(one, other) &&
           (lseek(one, 0, SEEK_HOLE) == size || is_within(other, one));
}

bool contents_is_opaque(int folder)
{
    char value[2];

    return fgetxattr(folder, "user.overlay.opaque", value, sizeof(value)) == 1 && *value == 'y';
}

/* A zero byte only multiplies the digest by the prime, so a hole takes one exponentiation. */
static uint64_t digest_zeros(uint64_t digest, off_t count)
{
    for (uint64_t factor = HASH_PRIME; count > 0; count /= 2, factor *= factor)
        if (count % 2)
            digest *= factor;
    return digest;
}

uint64_t contents_digest_string(const char *string)
{
    return string ? hash_fnv1a(HASH_START, string, strlen(string)) : 0;
}

uint64_t contents_digest(int folder, const char *name, const struct stat *info)
{
    static char block[BLOCK_BYTES];
    autoclose int fd = S_ISREG(info->st_mode) ? open_to_read(folder, name) : -1;
    ssize_t count = S_ISLNK(info->st_mode) ? readlinkat(folder, name, block, PATH_MAX) : 0;
    uint64_t digest = HASH_START;
    off_t done = 0;

    if (count > 0)
        return hash_fnv1a(digest, block, (size_t)count);
    for (off_t at = 0; (count = file_read_data(fd, &at, block, BLOCK_BYTES)) > 0; at = done) {
        digest = hash_fnv1a(digest_zeros(digest, at - done), block, (size_t)count);
        done = at + count;
    }
    return count < 0 ? file_change_stamp(info) : digest_zeros(digest, info->st_size - done);
}
