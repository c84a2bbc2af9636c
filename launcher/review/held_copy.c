/* SPDX-License-Identifier: MIT */
#include "review/held_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define NEXT "next" /* a new file, outside the box's sight until it is whole */

/* Root's box gets its copy by ownership, since the state's file system may have no idmapping. */
static bool give_to_box(int folder, const char *name)
{
    const struct identity *identity = identity_choose(NULL);

    return !identity->shifted ||
           fchownat(folder, name, identity->host_uid, identity->host_gid, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make_folder(int parent, const char *name, mode_t mode)
{
    return mkdirat(parent, name, mode | S_IRWXU) == 0 ? give_to_box(parent, name) : errno == EEXIST;
}

bool held_copy_create(int folder, const struct held_path *held)
{
    autofree char *copy = xasprintf(HELD_BOX "/%s", path_name(held->path));

    if (!file_remove_tree(folder, HELD_BASE) || !file_remove_tree(folder, HELD_BOX) ||
        !make_folder(folder, HELD_BOX, 0700))
        return false;
    return held->folder
               ? make_folder(folder, copy, 0755)
               : mknodat(folder, copy, S_IFREG | 0644, 0) == 0 && give_to_box(folder, copy);
}

char *held_copy_path(const struct held_path *held, const char *path)
{
    size_t above = (size_t)(path_name(held->path) - held->path);

    return xasprintf("%s/" HELD_BOX "/%s", held->store, path + above);
}

/* Opens the folder of the copy in which the host's `path` has its counterpart. */
static int open_parent(const struct held_path *held, const char *path)
{
    autofree char *copy = held_copy_path(held, path);
    autofree char *parent = path_parent(copy);

    return file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
}

static bool copy_file(const char *source, int to)
{
    autoclose int from = file_open_exact(AT_FDCWD, source, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    autotext struct text contents = {0};
    struct stat info;

    return from >= 0 && to >= 0 && fstat(from, &info) == 0 &&
           file_read_regular(from, HELD_MAX_BYTES, &contents) &&
           file_write_all(to, contents.data, contents.length) &&
           ftruncate(to, (off_t)contents.length) == 0 &&
           fchmod(to, info.st_mode & ACCESSPERMS) == 0 &&
           futimens(to, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, info.st_mtim}) == 0;
}

static bool make_next(int store, const struct held_change *change)
{
    char target[PATH_MAX + 1] = "";

    unlinkat(store, NEXT, 0);
    if (S_ISLNK(change->host_mode)) {
        autoclose int link = file_open_exact(AT_FDCWD, change->path, O_PATH | O_NOFOLLOW, 0);
        return link >= 0 && readlinkat(link, "", target, PATH_MAX) > 0 &&
               symlinkat(target, store, NEXT) == 0;
    }
    autoclose int to = file_open_exact(store, NEXT, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return copy_file(change->path, to);
}

static bool is_as_compared(int parent, const struct held_change *change)
{
    struct stat info = {0};

    fstatat(parent, path_name(change->path), &info, AT_SYMLINK_NOFOLLOW);
    return !info.st_mode || file_change_version(&info) == change->copy_stamp;
}

/* A running box has this very file mounted, so it is written in place. */
static bool follow_file(const struct held_path *held, const struct held_change *change)
{
    autoclose int parent = open_parent(held, held->path);
    const char *name = path_name(held->path);

    if (parent < 0 || !is_as_compared(parent, change))
        return parent >= 0;
    autoclose int to =
        fchmodat(parent, name, 0644, 0) < 0 ? -1 : file_open_exact(parent, name, O_WRONLY, 0);
    return to >= 0 &&
           (S_ISREG(change->host_mode) ? copy_file(change->path, to) : ftruncate(to, 0) == 0);
}

/* A folder in which a box has just put something stays. */
static void clear(const struct held_path *held, const struct held_change *change)
{
    if (change->host_mode && change->copy_mode && !change->in_the_way)
        return;
    autoclose int parent = open_parent(held, change->path);
    const char *name = path_name(change->path);
    if (parent >= 0 && is_as_compared(parent, change) && unlinkat(parent, name, 0) < 0)
        unlinkat(parent, name, AT_REMOVEDIR);
}

static bool put(const struct held_path *held, int store, const struct held_change *change)
{
    autoclose int parent = open_parent(held, change->path);
    const char *name = path_name(change->path);

    if (parent < 0)
        return false;
    if (S_ISDIR(change->host_mode))
        return make_folder(parent, name, change->host_mode & ACCESSPERMS);
    return make_next(store, change) && give_to_box(store, NEXT) &&
           (!is_as_compared(parent, change) || renameat(store, NEXT, parent, name) == 0);
}

bool held_copy_follow(const struct held_path *held, const struct held_change *changes, size_t count)
{
    if (!held->folder)
        return follow_file(held, changes);
    autoclose int store = file_open_exact(AT_FDCWD, held->store, O_PATH | O_DIRECTORY, 0);
    bool done = store >= 0;

    for (size_t i = count; i-- > 0;)
        clear(held, &changes[i]);
    /* What either side has removed meanwhile is left to the next comparison. */
    for (size_t i = 0; i < count && done; i++)
        done = !changes[i].host_mode || put(held, store, &changes[i]) || errno == ENOENT;
    int cause = errno;
    unlinkat(store, NEXT, 0);
    errno = cause;
    return done;
}

/* An agent may refuse to start if its settings are not valid JSON. */
static bool make_file_point(int parent, const char *name)
{
    autoclose int fd = file_open_exact(parent, name, O_WRONLY | O_CREAT | O_EXCL, S_ISVTX | 0644);
    bool json = string_ends_with(name, ".json") || string_ends_with(name, ".jsonc");

    return fd >= 0 && file_write_all(fd, "{}\n", json ? HELD_STUB_BYTES : 0) &&
           give_to_box(parent, name);
}

bool held_copy_make_point(const struct held_path *held, const struct mount_point *point)
{
    autofree char *above = path_parent(point->path);

    if (!string_equal(above, held->path) &&
        !held_copy_make_point(held, &(struct mount_point){above, POINT_FOLDER}))
        return false;
    autoclose int parent = open_parent(held, point->path);
    const char *name = path_name(point->path);
    bool folder = point->kind == POINT_FOLDER;
    struct stat info;

    if (parent < 0)
        return false;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0) {
        if (S_ISDIR(info.st_mode) == folder)
            return true;
        bool stub = info.st_mode & S_ISVTX && (!folder || info.st_size <= HELD_STUB_BYTES);
        if (!stub || unlinkat(parent, name, folder ? 0 : AT_REMOVEDIR) < 0) {
            errno = EEXIST;
            return false;
        }
    }
    return folder ? make_folder(parent, name, S_ISVTX | 0755) : make_file_point(parent, name);
}
