/* SPDX-License-Identifier: MIT */
#include "review/snapshot/snapshot_contents.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/ids.h"

enum {
    BLOCK_BYTES = 1 << 17,
    DISK_BLOCK = 4096,
    READING = O_RDONLY | O_NONBLOCK | O_NOCTTY,
};

static unsigned char blocks[2][BLOCK_BYTES];

char *snapshot_contents_name(const struct snapshot_entry *entry)
{
    return xasprintf("%016" PRIx64, entry->contents);
}

uint64_t snapshot_contents_room(uint64_t size)
{
    return (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

static int open_live(const struct snapshot_entry *entry)
{
    autoclose int fd = file_open_exact(AT_FDCWD, entry->path, READING, 0);
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    errno = ENOENT;
    return S_ISREG(info.st_mode) ? take_fd(&fd) : -1;
}

static int open_copy(const struct snapshot_store *store, const struct snapshot_entry *entry)
{
    autofree char *name = snapshot_contents_name(entry);

    return file_open_exact(store->contents, name, READING, 0);
}

static ssize_t read_block(int fd, unsigned char *block, uint64_t at, uint64_t size)
{
    return at == size
               ? 0
               : pread(fd, block, size - at < BLOCK_BYTES ? size - at : BLOCK_BYTES, (off_t)at);
}

static bool have_same_bytes(int first, int second, uint64_t size)
{
    for (uint64_t at = 0; at < size;) {
        ssize_t count = read_block(first, blocks[0], at, size);

        if (count <= 0 || read_block(second, blocks[1], at, size) != count ||
            memcmp(blocks[0], blocks[1], (size_t)count) != 0)
            return false;
        at += (uint64_t)count;
    }
    return true;
}

/* Reads at most the entry's size, and sets its size and checksum. With `to`, it copies as well. */
static bool read_through(int from, int to, struct snapshot_entry *entry, void (*on_block)(void))
{
    const unsigned char *block = blocks[0];
    bool has_holes = false;
    uint64_t at = 0;
    ssize_t count;

    entry->checksum = 0;
    for (; (count = read_block(from, blocks[0], at, entry->size)) > 0; at += (uint64_t)count) {
        bool is_hole = !*block && memcmp(block, block + 1, (size_t)count - 1) == 0;

        entry->checksum = (uint32_t)crc32_z(entry->checksum, block, (size_t)count);
        has_holes |= is_hole;
        if (to >= 0 &&
            (is_hole ? lseek(to, count, SEEK_CUR) < 0 : !file_write_all(to, block, (size_t)count)))
            return false;
        if (on_block)
            on_block();
    }
    entry->size = at;
    return count == 0 && (to < 0 || !has_holes || ftruncate(to, (off_t)at) == 0);
}

static bool copy(int from, int to, struct snapshot_entry *entry, void (*on_block)(void))
{
    /* The file may have grown since it was measured. */
    if (ioctl(to, FICLONE, from) == 0)
        return read_through(to, -1, entry, on_block) && ftruncate(to, (off_t)entry->size) == 0;
    return read_through(from, to, entry, on_block);
}

void snapshot_contents_share(struct snapshot_entry *entry, const struct snapshot_entry *other)
{
    entry->contents = other->contents;
    entry->checksum = other->checksum;
    entry->size = other->size;
    entry->flags |= SNAPSHOT_KEPT;
}

bool snapshot_contents_keep(struct snapshot_store *store, struct snapshot_entry *entry,
                            const struct snapshot_entry *earlier, void (*on_block)(void))
{
    autoclose int from = open_live(entry);

    if (from < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES ||
               errno == EPERM || errno == ENXIO || errno == EAGAIN;
    if (earlier && earlier->contents && earlier->size == entry->size) {
        autoclose int old = open_copy(store, earlier);

        if (old >= 0 && have_same_bytes(from, old, entry->size)) {
            snapshot_contents_share(entry, earlier);
            return true;
        }
    }
    while (!entry->contents)
        random_fill(&entry->contents, sizeof(entry->contents));
    autofree char *name = snapshot_contents_name(entry);
    autoclose int to =
        snapshot_store_set_added(store, store->added + snapshot_contents_room(entry->size))
            ? file_open_exact(store->contents, name, O_RDWR | O_CREAT | O_EXCL, 0600)
            : -1;

    if (to >= 0 && copy(from, to, entry, on_block)) {
        entry->flags |= SNAPSHOT_KEPT;
        return true;
    }
    int cause = errno;
    if (to >= 0)
        unlinkat(store->contents, name, 0);
    entry->contents = 0;
    errno = cause;
    return false;
}

bool snapshot_contents_verify(const struct snapshot_store *store,
                              const struct snapshot_entry *entry)
{
    struct snapshot_entry found = *entry;

    if (!entry->contents)
        return true;
    autoclose int fd = open_copy(store, entry);
    found.size++;
    if (fd < 0 || !read_through(fd, -1, &found, NULL))
        return false;
    errno = EBADMSG;
    return found.size == entry->size && found.checksum == entry->checksum;
}

static int open_either(const struct snapshot_store *store, const struct snapshot_entry *entry)
{
    return entry->flags & SNAPSHOT_LIVE ? open_live(entry) : open_copy(store, entry);
}

static bool is_readable(const struct snapshot_entry *entry)
{
    return entry->flags & (SNAPSHOT_KEPT | SNAPSHOT_LIVE);
}

bool snapshot_contents_same(const struct snapshot_store *store, const struct snapshot_entry *first,
                            const struct snapshot_entry *second)
{
    if (!first || !second || first == second)
        return first == second;
    if (first->mode != second->mode || first->size != second->size)
        return false;
    if (S_ISLNK(first->mode))
        return string_equal(first->target, second->target);
    if (first->size == 0 || (first->contents && first->contents == second->contents))
        return true;
    if (!is_readable(first) || !is_readable(second))
        return first->version == second->version;
    if (first->version == second->version && !((first->flags | second->flags) & SNAPSHOT_RECENT))
        return true;
    if (first->contents && second->contents && first->checksum != second->checksum)
        return false;
    autoclose int one = open_either(store, first);
    autoclose int other = open_either(store, second);
    return one >= 0 && other >= 0 && have_same_bytes(one, other, first->size);
}
