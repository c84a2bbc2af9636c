#include "supervisor/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/table.h"
#include "supervisor/audit_note.h"

enum {
    /* Contents are kept so that a file which git wrote back unchanged is not named. */
    MAX_FILE_BYTES = 32 << 10,
    MAX_KEPT_BYTES = 256 << 10,
    MAX_TAKEN = 256, /* entries of one tree */
    MAX_COMPARED = 2048,
    MAX_DEPTH = 16,
};

struct tree {
    strings files;
    bool whole;
};

static struct {
    struct timespec began;
    uint64_t began_ms;
    struct table files; /* struct snapshot */
    struct table trees; /* struct tree */
    size_t kept_bytes;
} all;

void snapshot_begin(void)
{
    /* Files are stamped by this clock, or by a finer one that is never behind it. */
    clock_gettime(CLOCK_REALTIME_COARSE, &all.began);
    all.began_ms = loop_now();
}

bool snapshot_is_newer(const struct stat *info)
{
    return info->st_ctim.tv_sec != all.began.tv_sec ? info->st_ctim.tv_sec > all.began.tv_sec
                                                    : info->st_ctim.tv_nsec >= all.began.tv_nsec;
}

static bool has_same_stamp(const struct stat *old, const struct stat *now)
{
    return now->st_ino == old->st_ino &&
           memcmp(&now->st_ctim, &old->st_ctim, sizeof(now->st_ctim)) == 0;
}

/* A second change within one tick of the clock leaves the time as it was. */
bool snapshot_is_untouched(const struct stat *old, const struct stat *now)
{
    return has_same_stamp(old, now) && !snapshot_is_newer(now);
}

uint64_t snapshot_age_ms(void)
{
    return loop_now() - all.began_ms;
}

static struct text read_contents(const char *path, const struct stat *info, size_t limit)
{
    struct text contents = {0};
    char target[PATH_MAX];
    ssize_t length = S_ISLNK(info->st_mode) ? readlink(path, target, sizeof(target)) : 0;

    if (length > 0)
        text_add_bytes(&contents, target, (size_t)length);
    else if (S_ISREG(info->st_mode) && (size_t)info->st_size <= limit &&
             !file_read(AT_FDCWD, path, limit, &contents))
        text_free(&contents);
    return contents;
}

static void keep(const char *path, const struct stat *info, size_t limit)
{
    if (snapshot_of(path))
        return;
    struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
    *snapshot = (struct snapshot){*info, read_contents(path, info, limit)};
    all.kept_bytes += snapshot->contents.length;
    table_put_string(&all.files, path, snapshot);
}

void snapshot_take(const char *path, size_t limit)
{
    struct stat info;

    if (lstat(path, &info) == 0)
        keep(path, &info, limit);
}

const struct snapshot *snapshot_of(const char *path)
{
    return table_get_string(&all.files, path);
}

static bool counts(const struct stat *info)
{
    return !S_ISDIR(info->st_mode) && !S_ISSOCK(info->st_mode);
}

const char *snapshot_change(const char *path)
{
    const struct snapshot *old = snapshot_of(path);
    struct stat info;
    bool existed = old && counts(&old->info);
    bool exists = lstat(path, &info) == 0 && counts(&info);

    if (!existed || !exists)
        return existed ? "removed" : exists ? "created" : NULL;
    if (info.st_mode != old->info.st_mode || info.st_size != old->info.st_size)
        return "changed";
    if (!old->contents.data || snapshot_is_untouched(&old->info, &info))
        return has_same_stamp(&old->info, &info) ? NULL : "changed";
    autotext struct text now = read_contents(path, &info, old->contents.length);
    bool same = now.data && now.length == old->contents.length &&
                memcmp(now.data, old->contents.data, now.length) == 0;
    return same ? NULL : "changed";
}

struct walk {
    const struct plan *plan;
    void (*visit)(struct walk *walk, const char *path, const struct stat *info);
    struct tree *tree;
    size_t left;
    bool follow;
    bool partial;
};

static void walk_from(struct walk *walk, const char *path, unsigned depth)
{
    struct stat info;

    if (walk->left == 0 || depth > MAX_DEPTH) {
        walk->partial = true;
        return;
    }
    walk->left--;
    if (lstat(path, &info) < 0) {
        walk->partial |= errno == EACCES;
        return;
    }
    if (counts(&info))
        walk->visit(walk, path, &info);
    if (S_ISLNK(info.st_mode) && walk->follow) {
        autofree char *target = path_canonical(path);
        if (plan_writes(walk->plan, target) && !path_within(path, target))
            walk_from(walk, target, depth + 1);
    }
    if (!S_ISDIR(info.st_mode))
        return;
    autodir DIR *listing = opendir(path);
    walk->partial |= !listing;
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(path, entry->d_name);
        walk_from(walk, child, depth + 1);
        if (walk->left == 0 && walk->partial)
            break;
    }
}

static void take_one(struct walk *walk, const char *path, const struct stat *info)
{
    keep(path, info, all.kept_bytes < MAX_KEPT_BYTES ? MAX_FILE_BYTES : 0);
    vec_push(&walk->tree->files, xstrdup(path));
}

void snapshot_take_tree(const struct plan *plan, const char *path)
{
    if (table_get_string(&all.trees, path))
        return;
    struct walk walk = {plan, take_one, xcalloc(1, sizeof(struct tree)), MAX_TAKEN, true, false};
    walk_from(&walk, path, 0);
    walk.tree->whole = !walk.partial;
    table_put_string(&all.trees, path, walk.tree);
}

static void name_if_new(struct walk *walk, const char *path, const struct stat *info)
{
    bool whole = walk->tree && walk->tree->whole;

    /* An inner sandbox leaves empty files where it mounted, which git takes for no settings. */
    if (S_ISREG(info->st_mode) && info->st_size == 0 && string_ends_with(path, "/config.worktree"))
        return;
    if (!snapshot_of(path) && (whole || snapshot_is_newer(info)))
        audit_note(path, "%s while the box ran", whole ? "created" : "written");
}

void snapshot_compare_tree(const struct plan *plan, const char *path)
{
    struct tree *tree = table_get_string(&all.trees, path);
    struct walk walk = {plan, name_if_new, tree, MAX_COMPARED, true, false};

    for (size_t i = 0; tree && i < tree->files.count; i++) {
        const char *change = snapshot_change(tree->files.items[i]);
        if (change)
            audit_note(tree->files.items[i], "%s while the box ran", change);
    }
    walk_from(&walk, path, 0);
    if (walk.partial && tree && tree->whole)
        audit_note(path, "has become unreadable, or too large to check");
}

void snapshot_name_unlisted(const char *folder)
{
    struct stat info;

    if (errno == EACCES && stat(folder, &info) == 0 && info.st_uid == geteuid() &&
        (info.st_mode & S_IXUSR) && snapshot_is_newer(&info))
        audit_note(folder, "can be entered but not listed, so it was not checked");
}

static void name_if_linked(struct walk *walk, const char *path, const struct stat *info)
{
    const struct snapshot *old = snapshot_of(path);

    (void)walk;
    if (old ? (info->st_nlink > 1 || old->info.st_nlink > 1) && snapshot_change(path)
            : info->st_nlink > 1 && snapshot_is_newer(info))
        audit_note(path, "changed, and has a hard link that the box may have written");
}

void snapshot_find_hard_links(const struct plan *plan, const char *path)
{
    walk_from(&(struct walk){plan, name_if_linked, NULL, MAX_TAKEN, false, false}, path, 0);
}
