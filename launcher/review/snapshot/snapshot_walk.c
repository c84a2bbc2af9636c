/* SPDX-License-Identifier: MIT */
#include "review/snapshot/snapshot_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/stall.h"
#include "host/host.h"
#include "host/places.h"
#include "proto/file_change.h"
#include "proto/protection.h"
#include "review/snapshot/snapshot_recheck.h"

enum {
    MAX_REPLY_BYTES = 512 << 20,
    BILLION = 1000000000,
    NAMES_PER_TURN = 4096,
    COARSEST_TIME_SECONDS = 2, /* of a file system that stores no fractions */
};

/* A folder on the way down to the current name. */
struct level {
    const char *path; /* NULL if it has gone since it was listed */
    const char *last; /* the previous name in it */
    size_t length;
    int fd;
    uint16_t git;
};

struct descent {
    struct snapshot_list *list;
    struct level levels[TREE_MAX_DEPTH + 1];
    size_t depth; /* how many levels are in use */
    struct timespec began;
};

void snapshot_walk_free(struct snapshot_walk *walk)
{
    strings_free(&walk->roots);
    text_free(&walk->hints);
    text_free(&walk->names);
    strings_free(&walk->omitted);
    release_memory(&walk->unchanged);
}

static void add_hint(struct text *hints, const char *path, enum tree_hint_kind kind)
{
    record_add(hints, &tree_hint_record, &(struct tree_hint){path, kind});
}

void snapshot_walk_omit(struct snapshot_walk *walk, const char *path)
{
    add_hint(&walk->hints, path, HINT_OMIT);
    vec_push(&walk->omitted, xstrdup(path));
}

/* A folder that could not be read is tried again. */
void snapshot_walk_follow(struct snapshot_walk *walk, const struct snapshot_list *earlier)
{
    vec_each (entry, &earlier->entries) {
        if (!S_ISDIR(entry->mode) || entry->git || (entry->flags & SNAPSHOT_ROOT))
            continue;
        if (!(entry->flags & TREE_UNLISTED))
            add_hint(&walk->hints, entry->path, HINT_ENTER);
        else if (entry->flags & TREE_IGNORED)
            add_hint(&walk->hints, entry->path, HINT_PASS);
    }
}

static bool reaches_dead_mount(const struct snapshot_list *list)
{
    vec_each (entry, &list->entries)
        if (S_ISDIR(entry->mode) && stall_at(entry->path))
            return true;
    return false;
}

static void hint_unchanged(struct snapshot_walk *walk, struct text *request)
{
    const struct snapshot_entry *entries = walk->earlier->entries.items;

    free(walk->unchanged);
    walk->unchanged = snapshot_recheck(walk->earlier);
    for (size_t i = 0; i < walk->earlier->entries.count; i++) {
        if (!S_ISDIR(entries[i].mode))
            continue;
        vec_each (path, &walk->omitted)
            if (walk->unchanged[i] && path_within(*path, entries[i].path))
                walk->unchanged[i] = 0;
        if (walk->unchanged[i])
            add_hint(request, entries[i].path, HINT_SAME);
    }
}

bool snapshot_walk_list(struct snapshot_walk *walk, struct scan *scanner, struct error *error)
{
    autotext struct text request = {0};
    autofree char *excludes = places_expand("$XDG_CONFIG_HOME/git/ignore", "/");
    autofree char *state = host_state_path(places_state());
    struct scan_job job = {.type = SCANNER_TREE,
                           .request = &request,
                           .limit_ms = 2 * TREE_LIMIT_MS,
                           .limit_bytes = MAX_REPLY_BYTES,
                           .is_interrupted = walk->is_interrupted};
    struct tree_cut cut;

    if (!strstr(excludes, "/../"))
        add_hint(&request, excludes, HINT_EXCLUDES);
    add_hint(&request, state, HINT_OMIT);
    /* One root may lie in another. */
    vec_each (root, &walk->roots)
        add_hint(&request, *root, HINT_OMIT);
    /* Files are stamped by this clock, so any later write gets this time or a later one. */
    clock_gettime(CLOCK_REALTIME_COARSE, &walk->began);
    if (walk->earlier && reaches_dead_mount(walk->earlier))
        walk->earlier = NULL;
    if (walk->earlier)
        hint_unchanged(walk, &request);
    text_add_bytes(&request, text_string(&walk->hints), walk->hints.length);
    vec_each (root, &walk->roots) {
        record_add(&request, &tree_root_record,
                   &(struct tree_root){*root, root != walk->roots.items});
        /* A new scanner may read only what lies beneath these. */
        int fd = scanner->process > 0 || job.fds.count == FDPASS_MAX_FDS
                     ? -1
                     : file_open_exact(AT_FDCWD, *root, O_PATH | O_DIRECTORY, 0);
        if (fd >= 0)
            job.fds.fds[job.fds.count++] = fd;
    }
    bool listed = scan_run(scanner, &job);
    fdpass_close_fds(&job.fds);
    if (!listed) {
        *error = scanner->error;
        return false;
    }
    struct reader reply = scan_reply(scanner);
    if (record_take(&reply, &tree_cut_record, &cut))
        return error_set(error, "%s", cut.why);
    text_clear(&walk->names);
    text_add_bytes(&walk->names, reply.at, reply.left);
    return true;
}

static void climb(struct descent *descent, size_t depth)
{
    while (descent->depth > depth)
        release_fd(&descent->levels[--descent->depth].fd);
}

static bool is_recent(const struct stat *info, struct timespec began)
{
    if (info->st_ctim.tv_nsec == 0)
        return info->st_ctim.tv_sec + COARSEST_TIME_SECONDS >= began.tv_sec;
    return info->st_ctim.tv_sec != began.tv_sec ? info->st_ctim.tv_sec > began.tv_sec
                                                : info->st_ctim.tv_nsec >= began.tv_nsec;
}

static bool is_gone(int error)
{
    return error == ENOENT || error == ENOTDIR || error == ELOOP;
}

static char *path_in(const struct level *parent, const char *name)
{
    size_t size = strlen(name) + 1;
    char *path = xrealloc(NULL, parent->length + 1 + size, 1);

    memcpy(path, parent->path, parent->length);
    path[parent->length] = '/';
    memcpy(path + parent->length + 1, name, size);
    return path;
}

/* Adds the entry if it exists. `level` becomes the way into it. False, with errno, on failure. */
static bool measure(struct descent *descent, const struct level *parent, const char *name,
                    const struct tree_name *listed, struct level *level)
{
    struct snapshot_entry entry = {.flags = listed->flags, .staged = listed->staged};
    int folder = parent ? parent->fd : AT_FDCWD;
    char target[PATH_MAX + 1];
    struct stat info = {.st_mode = S_IFDIR | S_IRWXU}; /* for a mount that does not answer */
    autofree char *path = parent ? path_in(parent, name) : xstrdup(name);

    if (!((entry.flags & TREE_UNLISTED) && stall_at(path)) &&
        fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return parent && is_gone(errno);
    if (S_ISLNK(info.st_mode)) {
        ssize_t length = readlinkat(folder, name, target, PATH_MAX);
        if (length < 0)
            return is_gone(errno) || errno == EINVAL;
        entry.target = xstrndup(target, (size_t)length);
    }
    entry.path = take_memory(&path);
    entry.mode = info.st_mode;
    entry.git = parent ? parent->git : 0;
    entry.size = S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
    if (entry.git && entry.size && info.st_mtime > 0)
        entry.modified = (uint64_t)info.st_mtime * BILLION + (uint64_t)info.st_mtim.tv_nsec;
    if (S_ISDIR(info.st_mode) && !is_recent(&info, descent->began))
        entry.modified = snapshot_folder_time(&info);
    entry.version = file_change_version(&info);
    entry.flags |=
        (parent ? 0 : SNAPSHOT_ROOT) |
        (entry.size && is_recent(&info, descent->began) ? SNAPSHOT_RECENT : 0) |
        (entry.size || S_ISSOCK(info.st_mode) || S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)
             ? 0
             : SNAPSHOT_KEPT);
    bool enters = S_ISDIR(info.st_mode) && !(entry.flags & TREE_UNLISTED);
    /* The final dot needs the right to search the folder. */
    autofree char *inside = enters ? xasprintf("%s/.", name) : NULL;
    level->fd = enters ? file_open_exact(folder, inside, O_PATH | O_DIRECTORY, 0) : -1;
    int cause = errno;
    if (level->fd >= 0) {
        level->path = entry.path;
        level->length = strlen(entry.path);
        level->git = entry.flags & TREE_GIT_FOLDER ? (uint16_t)level->length : entry.git;
    } else if (enters) {
        entry.flags |= TREE_UNLISTED;
    }
    vec_push(&descent->list->entries, entry);
    errno = cause;
    return !enters || level->fd >= 0 || is_gone(cause) || cause == EACCES;
}

static int by_path(const void *first, const void *second)
{
    return snapshot_order(((const struct snapshot_entry *)first)->path,
                          ((const struct snapshot_entry *)second)->path);
}

/* Adds an unchanged folder of the earlier list. False if it is none. */
static bool take_over(struct snapshot_list *list, const struct snapshot_walk *walk,
                      const struct level *parent, const char *name)
{
    autofree char *path = path_in(parent, name);
    const struct snapshot_entry *first =
        walk->earlier && walk->earlier->entries.count
            ? bsearch(&(struct snapshot_entry){.path = path}, walk->earlier->entries.items,
                      walk->earlier->entries.count, sizeof(*first), by_path)
            : NULL;
    size_t count = first ? walk->unchanged[first - walk->earlier->entries.items] : 0;

    for (size_t i = 0; i < count; i++) {
        struct snapshot_entry entry = first[i];

        entry.path = xstrdup(entry.path);
        entry.target = entry.target ? xstrdup(entry.target) : NULL;
        entry.contents = entry.checksum = 0;
        entry.flags = entry.size ? 0 : entry.flags;
        vec_push(&list->entries, entry);
    }
    return count > 0;
}

static bool may_follow(const struct level *parent, const char *name)
{
    return *name && !strchr(name, '/') && !string_equal(name, ".") && !string_equal(name, "..") &&
           (!parent->last || strcmp(parent->last, name) < 0) &&
           parent->length + strlen(name) + 1 < PATH_MAX;
}

static bool descend(struct descent *descent, const struct snapshot_walk *walk, struct error *error)
{
    struct reader in = reader_over(walk->names.data, walk->names.length);
    size_t roots = 0;
    size_t count = 0;

    for (struct tree_name listed; record_take(&in, &tree_name_record, &listed);) {
        struct level *parent = listed.depth ? &descent->levels[listed.depth - 1] : NULL;

        if (listed.depth > descent->depth ||
            (parent ? !may_follow(parent, listed.name) : roots == walk->roots.count))
            return error_set(error, "the scanner's list of files is malformed");
        const char *name = parent ? listed.name : walk->roots.items[roots++];
        climb(descent, listed.depth);
        struct level *level = &descent->levels[descent->depth++];
        *level = (struct level){.fd = -1};
        if (parent)
            parent->last = name;
        if (listed.flags & TREE_SAME) {
            if (!parent || (parent->path && !take_over(descent->list, walk, parent, name)))
                return error_set(error, "the scanner's list of files is malformed");
        } else if ((!parent || parent->path) && !measure(descent, parent, name, &listed, level)) {
            return error_set(error, "cannot look at %s%s%s: %s", parent ? parent->path : "",
                             parent ? "/" : "", name, strerror(errno));
        }
        if (++count % NAMES_PER_TURN == 0)
            loop_turn_urgent(-1, 0, 0);
    }
    return (record_all_taken(&in) && roots == walk->roots.count) ||
           error_set(error, "the scanner's list of files is malformed");
}

/* The folder of a path that is left out must not be taken over: it may count next time. */
static void mark_incomplete(struct snapshot_entry *items, size_t count, const char *path)
{
    while (count-- > 0) {
        if (S_ISDIR(items[count].mode) && path_within(path, items[count].path)) {
            items[count].modified = 0;
            return;
        }
    }
}

/* Stubs come and go with every box, and are nobody's work until something is put in them. */
static void drop_stubs(struct snapshot_list *list)
{
    struct snapshot_entry *items = list->entries.items;
    size_t count = list->entries.count;
    size_t first = count;

    for (size_t i = count; i-- > 0;) {
        if (stub_is_marked(items[i].mode) && !items[i].size && !(items[i].flags & SNAPSHOT_ROOT) &&
            (first == count || !path_within(items[first].path, items[i].path))) {
            mark_incomplete(items, i, items[i].path);
            free(items[i].path);
        } else {
            items[--first] = items[i];
        }
    }
    list->entries.count -= first;
    if (first > 0)
        memmove(items, items + first, list->entries.count * sizeof(*items));
}

bool snapshot_walk_measure(struct snapshot_walk *walk, struct snapshot_list *list,
                           struct error *error)
{
    struct descent descent = {.list = list, .began = walk->began};

    bool measured = descend(&descent, walk, error);
    climb(&descent, 0);
    text_free(&walk->names);
    release_memory(&walk->unchanged);
    drop_stubs(list);
    vec_each (path, &walk->omitted)
        mark_incomplete(list->entries.items, list->entries.count, *path);
    if (walk->roots.count > 1 && list->entries.count > 1)
        qsort(list->entries.items, list->entries.count, sizeof(*list->entries.items), by_path);
    return measured;
}
