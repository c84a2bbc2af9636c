#include "scanner/review/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"

#define FNV_PRIME UINT64_C(0x100000001b3)

enum {
    BLOCK_BYTES = 1 << 16,
};

int review_read_open(int folder, const char *name)
{
    return file_open_exact(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

ssize_t review_read_data(int fd, off_t *at, void *block, size_t size)
{
    off_t start = lseek(fd, *at, SEEK_DATA);
    off_t end = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);

    if (end < 0)
        return errno == ENXIO ? 0 : -1;
    *at = start;
    return pread(fd, block, end - start < (off_t)size ? (size_t)(end - start) : size, start);
}

bool review_read_dense(int folder, const char *name, size_t limit, struct text *out)
{
    autoclose int fd = review_read_open(folder, name);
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

    for (off_t at = 0; (count = review_read_data(one, &at, first, BLOCK_BYTES)) > 0; at += count)
        if (pread(other, second, (size_t)count, at) != count ||
            memcmp(first, second, (size_t)count) != 0)
            return false;
    return count == 0;
}

bool review_read_same(int first, int second, const char *name)
{
    autoclose int one = review_read_open(first, name);
    autoclose int other = review_read_open(second, name);
    off_t size = lseek(one, 0, SEEK_END);

    return size >= 0 && size == lseek(other, 0, SEEK_END) && is_within(one, other) &&
           (lseek(one, 0, SEEK_HOLE) == size || is_within(other, one));
}

bool review_read_is_opaque(int folder)
{
    char value[2];

    return fgetxattr(folder, "user.overlay.opaque", value, sizeof(value)) == 1 && *value == 'y';
}

/* FNV-1a. Stored reviews hold these digests, so the function is part of their format. */
uint64_t review_digest(uint64_t digest, const void *bytes, size_t length)
{
    for (const unsigned char *at = bytes; length-- > 0; at++)
        digest = (digest ^ *at) * FNV_PRIME;
    return digest;
}

/* A zero byte only multiplies the digest by the prime, so a hole takes one exponentiation. */
static uint64_t digest_zeros(uint64_t digest, off_t count)
{
    for (uint64_t factor = FNV_PRIME; count > 0; count /= 2, factor *= factor)
        if (count % 2)
            digest *= factor;
    return digest;
}

uint64_t review_digest_string(const char *string)
{
    return string ? review_digest(REVIEW_DIGEST_START, string, strlen(string)) : 0;
}

uint64_t review_digest_stamp(const struct stat *info)
{
    uint64_t stamp[] = {info->st_ino, (uint64_t)info->st_size, (uint64_t)info->st_mtim.tv_sec,
                        (uint64_t)info->st_mtim.tv_nsec};
    unsigned char bytes[sizeof(stamp)];

    if (!info->st_mode || S_ISDIR(info->st_mode))
        return 0;
    return review_digest(REVIEW_DIGEST_START, memcpy(bytes, stamp, sizeof(stamp)), sizeof(stamp));
}

uint64_t review_digest_contents(int folder, const char *name, const struct stat *info)
{
    static char block[BLOCK_BYTES];
    autoclose int fd = S_ISREG(info->st_mode) ? review_read_open(folder, name) : -1;
    ssize_t count = S_ISLNK(info->st_mode) ? readlinkat(folder, name, block, PATH_MAX) : 0;
    uint64_t digest = REVIEW_DIGEST_START;
    off_t done = 0;

    if (count > 0)
        return review_digest(digest, block, (size_t)count);
    for (off_t at = 0; (count = review_read_data(fd, &at, block, BLOCK_BYTES)) > 0; at = done) {
        digest = review_digest(digest_zeros(digest, at - done), block, (size_t)count);
        done = at + count;
    }
    return count < 0 ? review_digest_stamp(info) : digest_zeros(digest, info->st_size - done);
}
