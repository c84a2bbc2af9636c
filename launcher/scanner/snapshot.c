/* SPDX-License-Identifier: MIT */
#include "scanner/snapshot.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/table.h"
#include "scanner/listing.h"
#include "scanner/scope.h"

enum {
    /* Contents are kept so that a file which git wrote back unchanged is not named. */
    MAX_FILE_BYTES = 32 << 10,
    MAX_TREE_BYTES = 256 << 10, /* once this much is kept, the files of trees keep none */
    MAX_KEPT_BYTES = 32 << 20,
    MAX_COPY_BYTES = 4 << 20,
    MAX_TAKEN = 256, /* entries of one tree */
    MAX_TAKEN_IN_ALL = 50000,
    MAX_COMPARED = 50000,
    MAX_LINK_SEARCH = 2048,
    MAX_DEPTH = 16,
    MAX_START_MS = 3000,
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
    size_t taken; /* entries of trees */
} all;

void snapshot_begin(void)
{
    all.began_ms = loop_now();
}

void snapshot_set_start(struct timespec start)
{
    all.began = start;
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

bool snapshot_is_late(void)
{
    return loop_now() - all.began_ms > MAX_START_MS;
}

static struct text read_contents(const char *path, const struct stat *info, size_t limit)
{
    struct text contents = {0};
    char target[PATH_MAX];
    ssize_t length = S_ISLNK(info->st_mode) ? readlink(path, target, sizeof(target)) : 0;

    if (length > 0)
        text_add_bytes(&contents, target, (size_t)length);
    else if (S_ISREG(info->st_mode) && (size_t)info->st_size <= limit &&
             !scope_read(path, limit, &contents))
        text_free(&contents);
    return contents;
}

static void keep(const char *path, const struct stat *info, size_t limit)
{
    if (snapshot_of(path))
        return;
    struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
    *snapshot = (struct snapshot){
        *info, read_contents(path, info, all.kept_bytes < MAX_KEPT_BYTES ? limit : 0)};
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
    void (*visit)(struct walk *walk, const char *path, const struct stat *info);
    struct tree *tree;
    size_t left;
    bool follow;
    bool comparing;
    bool cut_short; /* by a limit */
    bool closed;    /* it met something that it could not look at */
};

static void take_one(struct walk *walk, const char *path, const struct stat *info)
{
    keep(path, info, all.kept_bytes < MAX_TREE_BYTES ? MAX_FILE_BYTES : 0);
    vec_push(&walk->tree->files, xstrdup(path));
}

static void walk_from(struct walk *walk, const char *path, unsigned depth)
{
    struct stat info;

    if (walk->visit == take_one && snapshot_is_late())
        walk->left = 0;
    if (walk->left == 0 || depth > MAX_DEPTH) {
        walk->cut_short = true;
        return;
    }
    walk->left--;
    if (lstat(path, &info) < 0) {
        walk->closed |= errno == EACCES;
        return;
    }
    if (counts(&info))
        walk->visit(walk, path, &info);
    if (S_ISLNK(info.st_mode) && walk->follow) {
        autofree char *target = path_canonical(path);
        if (scope_writes(target) && !path_within(path, target))
            walk_from(walk, target, depth + 1);
    }
    if (!S_ISDIR(info.st_mode))
        return;
    autodir DIR *listing = scope_list(path);
    walk->closed |= !listing;
    if (!listing && walk->comparing)
        snapshot_report_unlisted(path);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(path, entry->d_name);
        walk_from(walk, child, depth + 1);
        if (walk->left == 0 && walk->cut_short)
            break;
    }
}

/* A star in the last component makes that a pattern. */
static void walk_matches(struct walk *walk, const char *path)
{
    if (!listing_rules_out(path))
        walk_from(walk, path, 0);
    if (!strchr(path_name(path), '*'))
        return;
    autofree char *folder = path_parent(path);
    const strings *names = listing_names(folder);
    vec_each (name, names) {
        if (walk->cut_short || fnmatch(path_name(path), *name, 0) != 0)
            continue;
        autofree char *match = path_join(folder, *name);
        walk_from(walk, match, 0);
    }
    walk->cut_short |= names->count > LISTING_MAX_NAMES;
}

void snapshot_take_tree(const char *path)
{
    if (table_get_string(&all.trees, path))
        return;
    size_t allowed = all.taken < MAX_TAKEN_IN_ALL ? MAX_TAKEN : 0;
    struct walk walk = {.visit = take_one,
                        .tree = xcalloc(1, sizeof(struct tree)),
                        .left = allowed,
                        .follow = true};
    walk_matches(&walk, path);
    all.taken += allowed - walk.left;
    walk.tree->whole = !walk.cut_short && !walk.closed;
    table_put_string(&all.trees, path, walk.tree);
}

/* The nearest folder above `path` that has a .git file, as a linked worktree does; or NULL. */
static char *worktree_around(const char *path)
{
    autofree char *folder = path_parent(path);
    autofree char *pointer = path_join(folder, ".git");
    struct stat info;

    if (string_equal(folder, scope.workspace) || string_equal(folder, "/"))
        return NULL;
    if (lstat(pointer, &info) < 0)
        return worktree_around(folder);
    return S_ISREG(info.st_mode) ? take_memory(&folder) : NULL;
}

/* Whether a worktree's file equals the one that the workspace has had since the start. */
static bool is_copy(const char *tree, const char *path, const struct stat *info)
{
    autofree char *original = path_join(scope.workspace, path_relative(path, tree));
    autotext struct text ours = read_contents(path, info, MAX_COPY_BYTES);
    struct stat model;

    /* Claude Code copies its local settings, which may be a stand-in. */
    if (S_ISREG(info->st_mode) && info->st_size == 3 && string_equal(ours.data, "{}\n"))
        return true;
    if (lstat(original, &model) < 0 || snapshot_is_newer(&model) ||
        model.st_size != info->st_size || (model.st_mode ^ info->st_mode) & (S_IFMT | S_IXUSR))
        return false;
    autotext struct text theirs = read_contents(original, &model, MAX_COPY_BYTES);
    return ours.length == (size_t)info->st_size && theirs.length == ours.length &&
           memcmp(text_string(&ours), text_string(&theirs), ours.length) == 0;
}

static void report_if_new(struct walk *walk, const char *path, const struct stat *info)
{
    bool whole = walk->tree && walk->tree->whole;

    /* An inner sandbox leaves empty files where it mounted, which git takes for no settings. */
    if (S_ISREG(info->st_mode) && info->st_size == 0 &&
        (string_ends_with(path, "/config.worktree") || string_ends_with(path, "/info/alternates") ||
         string_ends_with(path, "/info/attributes")))
        return;
    if (snapshot_of(path) || !(whole || snapshot_is_newer(info)))
        return;
    autofree char *tree = whole ? NULL : worktree_around(path);
    if (!tree)
        scope_report(path, FOUND_CHANGE, whole ? "created" : "written");
    else if (!is_copy(tree, path, info))
        scope_report(path, FOUND_IN_WORKTREE, tree);
}

void snapshot_compare_tree(const char *path)
{
    struct tree *tree = table_get_string(&all.trees, path);
    struct walk walk = {.visit = report_if_new,
                        .tree = tree,
                        .left = MAX_COMPARED,
                        .follow = true,
                        .comparing = true};

    for (size_t i = 0; tree && i < tree->files.count; i++) {
        const char *change = snapshot_change(tree->files.items[i]);
        if (change)
            scope_report(tree->files.items[i], FOUND_CHANGE, change);
    }
    walk_matches(&walk, path);
    if (walk.cut_short)
        scope_report(path, UNCHECKED_TREE, NULL);
    else if (walk.closed && tree && tree->whole)
        scope_report(path, UNCHECKED_UNREADABLE, NULL);
}

void snapshot_report_unlisted(const char *folder)
{
    struct stat info;

    if (errno == EACCES && stat(folder, &info) == 0 && info.st_uid == geteuid() &&
        (info.st_mode & S_IXUSR) && snapshot_is_newer(&info))
        scope_report(folder, UNCHECKED_UNLISTED, NULL);
}

static void report_if_linked(struct walk *walk, const char *path, const struct stat *info)
{
    const struct snapshot *old = snapshot_of(path);

    (void)walk;
    if (old ? (info->st_nlink > 1 || old->info.st_nlink > 1) && snapshot_change(path)
            : info->st_nlink > 1 && snapshot_is_newer(info))
        scope_report(path, FOUND_HARD_LINK, NULL);
}

void snapshot_find_hard_links(const char *path)
{
    walk_from(&(struct walk){.visit = report_if_linked, .left = MAX_LINK_SEARCH}, path, 0);
}
