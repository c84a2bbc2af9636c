/* SPDX-License-Identifier: MIT */
/*
 * A stub must be recognized after its workspace has been moved or copied, or the state folder lost.
 * So its mode marks it; see stub_is_marked(). Each box keeps its stubs open with a shared lock, and
 * whoever gets the exclusive lock may remove one.
 *
 * A ledger in the state folder lists the stubs too, for the next run to find them after a crash.
 * It alone tracks sockets, which cannot be locked, and stubs on a file system without modes.
 */
#include "supervisor/protect/stub.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "host/host.h"
#include "host/places.h"

enum {
    MAX_LEDGER_BYTES = 16 << 20,
    MAX_OPEN = 256,   /* further stubs are only in the ledger */
    MAX_SWEPT = 1024, /* entries of the workspace's top, and of the stubs there */
    MAX_ATTEMPTS = 20,
    RETRY_MICROSECONDS = 500,
};

/* The first byte of a record. Release 0.1.0 wrote the first three. */
enum entry {
    ENTRY_SOCKET = '1',
    ENTRY_UNMARKED_FILE,
    ENTRY_UNMARKED_FOLDER,
    ENTRY_MARKED,
};

/* Each record is an entry, a path and a NUL. Every box holds a shared lock on it. */
static struct {
    char *path;
    int fd;
    int spare; /* kept for tidying up, when a start fails for want of descriptors */
} ledger = {.fd = -1, .spare = -1};

struct open_stub {
    int fd;
    char *path;
};

static VEC(struct open_stub) open_stubs;
static strings strays; /* folders that may hold stubs which no ledger lists */

static int open_parent(const char *path)
{
    autofree char *parent = path_parent(path);

    return file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
}

static bool is_marked(const struct stat *info)
{
    return info->st_uid == geteuid() && stub_is_marked(info->st_mode);
}

static int open_stub(int folder, const char *name, const struct stat *info)
{
    return file_open_exact(folder, name,
                           S_ISSOCK(info->st_mode) ? O_PATH : O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

/* A stub that has been put to use gets the mode that it would have had if the user had made it. */
static void unmark(int fd, mode_t mode)
{
    mode_t mask = umask(0);

    umask(mask);
    (void)!fchmod(fd, (mode & S_ISGID) | ((S_ISDIR(mode) ? 0777 : 0666) & ~mask));
}

/* False if it is still there and still a stub. */
static bool remove_one(int folder, const char *name, enum entry entry)
{
    struct stat info;

    if (folder < 0 || fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    bool marked = is_marked(&info);
    if (!marked && !(entry == ENTRY_UNMARKED_FILE && S_ISREG(info.st_mode)) &&
        !(entry == ENTRY_UNMARKED_FOLDER && S_ISDIR(info.st_mode)))
        return true;
    autoclose int fd = open_stub(folder, name, &info);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return false;
    bool used = S_ISREG(info.st_mode) && info.st_size > 0;
    if (!used && unlinkat(folder, name, S_ISDIR(info.st_mode) ? AT_REMOVEDIR : 0) == 0)
        return true;
    if (!used && errno != ENOTEMPTY && errno != EEXIST)
        return errno == ENOENT;
    if (marked)
        unmark(fd, info.st_mode);
    return true;
}

static bool remove_path(const char *path, enum entry entry)
{
    autoclose int parent = open_parent(path);

    return remove_one(parent, path_name(path), entry);
}

/* Removes the stubs in a folder that no ledger lists, and those in them. */
static void sweep(int parent, const char *name, int *budget)
{
    autodir DIR *listing = file_open_folder(parent, name);
    struct stat info;

    for (const struct dirent *entry;
         listing && --*budget > 0 && (entry = file_next_entry(listing));) {
        if ((entry->d_type != DT_DIR && entry->d_type != DT_SOCK) ||
            fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
            !is_marked(&info))
            continue;
        *budget -= MAX_SWEPT / MAX_OPEN; /* which bounds the depth */
        sweep(dirfd(listing), entry->d_name, budget);
        remove_one(dirfd(listing), entry->d_name, ENTRY_MARKED);
    }
}

/* Gives up the ledger. Of boxes that do so together, the last gets the exclusive lock. */
static bool is_alone(void)
{
    return ledger.fd < 0 || flock(ledger.fd, LOCK_EX | LOCK_NB) == 0;
}

/* True if the ledger is gone. */
static bool tidy_ledger(void)
{
    autotext struct text records = {0};
    struct stat info;
    bool clean = true;

    if (ledger.fd < 0)
        return true;
    if (fstat(ledger.fd, &info) < 0 || lseek(ledger.fd, 0, SEEK_SET) < 0 ||
        !file_read_fd(ledger.fd, MAX_LEDGER_BYTES, &records))
        return false;
    /* Newest first, which empties folders before their turn. */
    for (const char *end = memrchr(text_string(&records), '\0', records.length); end;) {
        end = memrchr(records.data, '\0', (size_t)(end - records.data));
        const char *record = end ? end + 1 : records.data;
        if (record[0] && record[1] == '/')
            clean &= remove_path(record + 1, (enum entry)record[0]);
    }
    return clean && info.st_nlink > 0 && unlink(ledger.path) == 0;
}

static bool hold_ledger(int flags)
{
    for (struct stat info = {0}; info.st_nlink == 0;) {
        release_fd(&ledger.fd);
        ledger.fd = host_open(ledger.path, O_RDWR | O_APPEND | O_NOFOLLOW | flags, HOST_CONTAINED);
        if (ledger.fd < 0 || flock(ledger.fd, LOCK_SH) < 0 || fstat(ledger.fd, &info) < 0) {
            release_fd(&ledger.fd);
            return false;
        }
    }
    return true;
}

void stub_join(const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);

    ledger.path = path_join(state, "stand-ins");
    hold_ledger(0);
    bool alone = is_alone();
    bool gone = alone && tidy_ledger();
    if (alone)
        sweep(AT_FDCWD, workspace, &(int){MAX_SWEPT});
    /* A failed change of lock loses the old one too. */
    if (gone)
        release_fd(&ledger.fd);
    else
        hold_ledger(0);
}

void stub_hold(void)
{
    if (ledger.fd < 0)
        hold_ledger(0);
}

static void record(const char *path, enum entry entry)
{
    autofree char *line = xasprintf("%c%s", entry, path);
    autofree char *state = path_parent(ledger.path);
    autoclose int folder = ledger.fd < 0 ? host_make_folder(state) : -1;

    if ((ledger.fd < 0 && (folder < 0 || !hold_ledger(O_CREAT))) ||
        !file_write_all(ledger.fd, line, strlen(line) + 1))
        die_with_fix(error_of("cannot write %s: %s", ledger.path, strerror(errno)),
                     "set XDG_STATE_HOME to a folder that you can write");
}

bool stub_make(int folder, const char *name, enum stub kind)
{
    int made = kind == STUB_FOLDER   ? mkdirat(folder, name, 0777)
               : kind == STUB_SOCKET ? mknodat(folder, name, S_IFSOCK, 0)
                                     : mknodat(folder, name, S_IFREG | 0666, 0);

    return made == 0 || errno == EEXIST;
}

static bool make_marked(int folder, const char *name, enum stub kind)
{
    mode_t mask = umask(0);
    mode_t mode = S_ISVTX | S_IRGRP | (0705 & ~mask);
    int made = kind == STUB_FOLDER   ? mkdirat(folder, name, mode)
               : kind == STUB_SOCKET ? mknodat(folder, name, S_IFSOCK, 0)
                                     : mknodat(folder, name, S_IFREG | (mode & ~0111), 0);

    umask(mask);
    return made == 0;
}

/* False if another box is removing the stub, or has removed it. */
static bool keep_open(const char *path, const struct stat *info)
{
    struct open_stub *slot = NULL;
    struct stat now;

    vec_each (stub, &open_stubs)
        if (string_equal(stub->path, path))
            slot = stub;
    if (!is_marked(info) || (!slot && open_stubs.count >= MAX_OPEN))
        return true;
    autoclose int fd = open_stub(AT_FDCWD, path, info);
    if (fd < 0)
        return errno != ENOENT;
    if ((flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) || fstat(fd, &now) < 0 ||
        now.st_nlink == 0)
        return false;
    if (slot) {
        release_fd(&slot->fd);
        slot->fd = take_fd(&fd);
    } else {
        vec_push(&open_stubs, (struct open_stub){take_fd(&fd), xstrdup(path)});
    }
    return true;
}

void stub_adopt(const char *path)
{
    struct stat info;

    if (lstat(path, &info) == 0)
        keep_open(path, &info);
}

static bool create(const char *path, enum stub kind)
{
    autoclose int parent = open_parent(path);
    struct stat info;

    if (parent < 0 || faccessat(parent, ".", W_OK, 0) < 0)
        return false;
    record(path, kind == STUB_SOCKET ? ENTRY_SOCKET : ENTRY_MARKED);
    if (ledger.spare < 0)
        ledger.spare = fcntl(parent, F_DUPFD_CLOEXEC, 0);
    /* Some file systems have no sockets, and some no modes. */
    if (!make_marked(parent, path_name(path), kind))
        return errno == EEXIST || (kind == STUB_SOCKET && create(path, STUB_FILE));
    if (fstatat(parent, path_name(path), &info, AT_SYMLINK_NOFOLLOW) == 0 && !is_marked(&info))
        record(path, kind == STUB_FOLDER ? ENTRY_UNMARKED_FOLDER : ENTRY_UNMARKED_FILE);
    return true;
}

/* Another box's folder gives way to a socket. That box then mounts over the socket. */
static bool has_given_way(const char *path, const struct stat *info, enum stub kind)
{
    if (kind != STUB_SOCKET || !S_ISDIR(info->st_mode) || !is_marked(info))
        return false;
    autoclose int parent = open_parent(path);
    return unlinkat(parent, path_name(path), AT_REMOVEDIR) == 0;
}

bool stub_place(const char *path, enum stub kind)
{
    struct stat info;

    /* A box can lock a stub too, so the wait is short. A stub that goes later is placed again. */
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !path_stalls(path); attempt++) {
        if (lstat(path, &info) < 0 || has_given_way(path, &info, kind)) {
            if (!create(path, kind))
                return false;
        } else if (keep_open(path, &info)) {
            break;
        } else {
            usleep(RETRY_MICROSECONDS);
        }
    }
    return true;
}

/* The descriptor knows where the stub is now, even if a folder above it has been renamed. */
static void close_and_remove(struct open_stub *stub, bool alone)
{
    autofree char *link = xasprintf("/proc/self/fd/%d", stub->fd);
    char path[PATH_MAX] = "";
    struct stat info;

    bool removable =
        fstat(stub->fd, &info) == 0 && info.st_nlink > 0 && (alone || !S_ISSOCK(info.st_mode));
    bool found = readlink(link, path, sizeof(path) - 1) > 0;
    /* A process that was forked meanwhile may share the lock. */
    flock(stub->fd, LOCK_UN);
    release_fd(&stub->fd);
    if (removable)
        remove_path(found ? path : stub->path, ENTRY_MARKED);
}

void stub_note_stray(const char *path)
{
    if (strays.count < MAX_OPEN && host_box_writes(path))
        vec_push(&strays, path_parent(path));
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct open_stub *)a)->path, ((const struct open_stub *)b)->path);
}

void stub_leave(void)
{
    release_fd(&ledger.spare);
    bool alone = is_alone();
    if (open_stubs.count > 0)
        qsort(open_stubs.items, open_stubs.count, sizeof(*open_stubs.items), by_path);
    /* A folder loses its mark if it is not empty, so the ledger's stubs in it must go first. */
    for (size_t i = 0; alone && i < open_stubs.count; i++)
        flock(open_stubs.items[i].fd, LOCK_UN);
    if (alone)
        tidy_ledger();
    while (open_stubs.count > 0)
        close_and_remove(&open_stubs.items[--open_stubs.count], alone);
    for (size_t i = 0; alone && i < strays.count; i++)
        sweep(AT_FDCWD, strays.items[i], &(int){MAX_SWEPT});
    release_fd(&ledger.fd);
}
