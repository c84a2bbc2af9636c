/* SPDX-License-Identifier: MIT */
#include "scanner/git_worktrees.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "scanner/audit_git.h"
#include "scanner/git_load.h"
#include "scanner/git_repository.h"
#include "scanner/git_script.h"
#include "scanner/reply.h"
#include "scanner/scope.h"
#include "scanner/snapshot.h"

enum {
    /* A repository with more worktrees than the first has mounts for only the second. */
    MAX_ALL_IN_USE = 16,
    MAX_IN_USE = 3,
    MAX_ENTRIES = 8192, /* of one folder */
};

/* A git folder with one of these has more to protect than its pointers. */
static const char *const special_names[] = {
    "config.worktree", "modules", "rebase-merge", "sequencer", "info",
    "objects",         "remotes", "branches",
};

struct worktree {
    char *folder; /* git's */
    char *tree;
    struct timespec used;     /* when git last wrote its index */
    struct stat pointer_info; /* of the tree's .git; zero if that is gone */
};

/* `git worktree remove` deletes in the order of the listing, and stops at the first mount. */
static const char *const lasting_names[] = {"HEAD", "index",     "logs",
                                            "refs", "ORIG_HEAD", "COMMIT_EDITMSG"};

struct mounted {
    char *folder;
    unsigned present; /* a bit for each of those names */
};

struct repository {
    char *path;
    ino_t worktrees; /* the inode of its folder of that name */
    VEC(struct worktree) idle;
    VEC(struct mounted) mounted;
    strings programs; /* the hooks and scripts that its settings name, relative to a work tree */
};

static VEC(struct repository) repositories;

static struct stat look(const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);
    struct stat info;

    return !path_stalls(path) && lstat(path, &info) == 0 ? info : (struct stat){0};
}

/* As look(), in a worktree's git folder, by a short path from the open folder above that. */
static struct stat look_in(int worktrees, const char *folder, const char *name)
{
    autofree char *path = path_join(path_name(folder), name);
    struct stat info;

    return fstatat(worktrees, path + 1, &info, AT_SYMLINK_NOFOLLOW) == 0 ? info : (struct stat){0};
}

static unsigned lasting_entries(int worktrees, const char *folder)
{
    unsigned present = 0;

    for (size_t i = 0; i < ARRAY_LEN(lasting_names); i++)
        if (look_in(worktrees, folder, lasting_names[i]).st_mode)
            present |= 1U << i;
    return present;
}

static bool is_special(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(special_names); i++)
        if (string_equal(name, special_names[i]))
            return true;
    return string_after(name, "sharedindex.");
}

static bool has_special_entry(const char *folder)
{
    autodir DIR *listing = scope_list(folder);
    size_t count = 0;

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));)
        if (is_special(entry->d_name) || ++count > MAX_ENTRIES)
            return true;
    return !listing;
}

static bool points_at(const char *tree, const char *folder)
{
    autofree char *named = git_pointer_text(tree, ".git", "gitdir: ");
    autofree char *real = named && !string_equal(named, folder) ? path_canonical(named) : NULL;

    return string_equal(real ? real : named, folder);
}

/* The size saves reading it. One that was redirected earlier has been reported then. */
static bool is_usual_pointer(const char *tree, const struct stat *info, const char *folder)
{
    return (scope_writes(tree) && (size_t)info->st_size == strlen("gitdir: \n") + strlen(folder)) ||
           points_at(tree, folder);
}

/* One whose tree is gone is idle however new it is, so that the box can prune it. */
static bool is_idle(struct worktree *worktree, bool recent)
{
    autofree char *entry = git_pointer_text(worktree->folder, "gitdir", "");

    if (!entry)
        return false;
    autowalk struct path_walk walk = path_walk(entry);
    if (walk.missing ? walk.error != ENOENT : recent || !S_ISREG(walk.info.st_mode))
        return false;
    autofree char *tree = path_parent(walk.path);
    /* A tree in the repository is made read-only as a whole, and a link needs protection too. */
    autofree char *worktrees = path_parent(worktree->folder);
    autofree char *repository = path_parent(worktrees);
    if (path_within(tree, repository) || !string_equal(path_name(walk.path), ".git") ||
        has_special_entry(worktree->folder) ||
        (!walk.missing && !is_usual_pointer(tree, &walk.info, worktree->folder)))
        return false;
    worktree->pointer_info = walk.missing ? (struct stat){0} : walk.info;
    worktree->tree = take_memory(&tree);
    if (!walk.missing)
        reply_add(
            &git_path_record,
            &(struct git_path){scope_writes(walk.path) ? GIT_IDLE : GIT_UNSEEN_TREE, walk.path});
    reply_add(&git_path_record, &(struct git_path){GIT_IDLE, worktree->folder});
    return true;
}

static void note_program(const char *path, bool runs, void *context)
{
    struct repository *repository = context;
    const char *tree = repository->idle.items[0].tree;

    if (runs && path && path_within(path, tree) &&
        !strings_contain(&repository->programs, path_relative(path, tree)))
        vec_push(&repository->programs, xstrdup(path_relative(path, tree)));
}

static void note_programs(struct repository *repository, const struct git_config *config)
{
    const char *tree = repository->idle.items[0].tree;

    vec_each (setting, &config->settings) {
        autofree char *hooks = string_equal(setting->key, "core.hookspath")
                                   ? git_config_path(setting->value, tree)
                                   : NULL;
        note_program(hooks, true, repository);
        git_script_list(setting, tree, note_program, repository);
    }
}

static int newest_first(const void *a, const void *b)
{
    const struct timespec *first = &((const struct worktree *)a)->used;
    const struct timespec *second = &((const struct worktree *)b)->used;

    if (first->tv_sec != second->tv_sec)
        return first->tv_sec < second->tv_sec ? 1 : -1;
    return (first->tv_nsec < second->tv_nsec) - (first->tv_nsec > second->tv_nsec);
}

void git_worktrees_take_idle(const char *path, DIR *listing, strings *folders,
                             const struct git_config *general)
{
    struct repository repository = {0};
    size_t count = folders->count;
    autofree struct worktree *all = xcalloc(count + 1, sizeof(*all));

    /* Under --review only what the survey names is kept from being applied. */
    if (!scope_writes(path) || scope.items[SCOPE_REVIEW].count > 0)
        return;
    for (size_t i = 0; i < count; i++)
        all[i] = (struct worktree){
            folders->items[i], .used = look_in(dirfd(listing), folders->items[i], "index").st_mtim};
    qsort(all, count, sizeof(*all), newest_first);
    folders->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_idle(&all[i], count <= MAX_ALL_IN_USE || folders->count < MAX_IN_USE))
            vec_push(&repository.idle, all[i]);
        else
            folders->items[folders->count++] = all[i].folder;
    }
    vec_each (folder, folders)
        vec_push(&repository.mounted,
                 (struct mounted){xstrdup(*folder), lasting_entries(dirfd(listing), *folder)});
    if (repository.idle.count > 0) {
        autoconfig struct git_config config = {0};
        autofree char *file = path_join(path, "config");

        git_config_load(&config, file, NULL);
        note_programs(&repository, &config);
        note_programs(&repository, general);
    }
    repository.path = xstrdup(path);
    repository.worktrees = count > 0 ? look(path, "worktrees").st_ino : 0;
    vec_push(&repositories, repository);
}

static bool is_touched(int worktrees, const char *folder, const char *name)
{
    struct stat now = look_in(worktrees, folder, name);

    return !now.st_mode || snapshot_is_newer(&now);
}

static void report_in(const char *folder, const char *name, enum finding_kind kind,
                      const char *detail)
{
    autofree char *path = path_join(folder, name);

    scope_report(path, kind, detail);
}

/* It may have been removed, moved or made anew, but must still lead to its own repository. */
static void audit_pointers(const struct repository *repository, const struct worktree *worktree)
{
    autofree char *folder = git_folder_of(worktree->tree);
    autofree char *main_folder = folder ? git_main_folder(folder) : NULL;
    autofree char *common = git_read_pointer(worktree->folder, "commondir", "");

    if (folder && !string_equal(main_folder, repository->path))
        report_in(worktree->tree, ".git", FOUND_REDIRECT, NULL);
    else if (folder && !string_equal(folder, worktree->folder))
        report_in(worktree->tree, ".git", FOUND_CHANGE, "changed");
    if (path_exists(worktree->folder) && !string_equal(common, repository->path))
        report_in(worktree->folder, "commondir", FOUND_REDIRECT, NULL);
    audit_git_tree(worktree->tree, false);
}

/* The folder had none of these at the start. git itself makes the others in everyday work. */
static void audit_special_entries(const char *folder)
{
    autofree char *modules = path_join(folder, "modules");

    for (size_t i = 0; i < ARRAY_LEN(git_watched_names); i++)
        if (look(folder, git_watched_names[i]).st_size > 0)
            report_in(folder, git_watched_names[i], FOUND_CHANGE, "created");
    if (look(folder, "config.worktree").st_size > 0)
        report_in(folder, "config.worktree", FOUND_CHANGE, "created");
    vec_push(&scope.items[SCOPE_MODULES], take_memory(&modules));
}

/* The trees of one repository have much the same names, so each answer is kept. */
static bool is_guarded(struct table *answers, const char *name)
{
    static char yes, no;
    const char *answer = table_get_string(answers, name);

    if (answer)
        return answer == &yes;
    bool guarded = false;
    vec_each (pattern, &scope.items[SCOPE_NAME])
        guarded |= fnmatch(*pattern, name, 0) == 0;
    table_put_string(answers, name, guarded ? &yes : &no);
    return guarded;
}

static void compare_in(const char *tree, const char *name)
{
    autofree char *path = path_join(tree, name);

    if (!scope_protection(path))
        snapshot_compare_tree(path);
}

/* Looks at the agents' files and git's programs in a tree. True if it may have submodules. */
static bool audit_files(const struct repository *repository, const char *tree,
                        struct table *answers)
{
    autodir DIR *listing = scope_list(tree);
    bool submodules = false;
    size_t count = 0;

    if (!listing)
        snapshot_report_unlisted(tree);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        if (++count > MAX_ENTRIES) {
            scope_report(tree, UNCHECKED_TREE, NULL);
            break;
        }
        submodules |= string_equal(entry->d_name, ".gitmodules");
        if (is_guarded(answers, entry->d_name))
            compare_in(tree, entry->d_name);
    }
    vec_each (program, &repository->programs)
        compare_in(tree, *program);
    return submodules;
}

/* `worktrees` is -1 if that folder has been replaced, so that all count as used. */
static void audit_idle(const struct repository *repository, int worktrees,
                       const struct worktree *worktree, struct table *answers)
{
    bool used = is_touched(worktrees, worktree->folder, ".");
    struct stat pointer = look(worktree->tree, ".git");

    if (used || is_touched(worktrees, worktree->folder, "commondir") ||
        !snapshot_is_untouched(&worktree->pointer_info, &pointer))
        audit_pointers(repository, worktree);
    if (used)
        audit_special_entries(worktree->folder);
    bool submodules =
        scope_writes(worktree->tree) && audit_files(repository, worktree->tree, answers);
    if (used || submodules || is_touched(worktrees, worktree->folder, "index"))
        vec_push(&scope.items[SCOPE_TREE], worktree->tree);
}

static void report_half_removed(int worktrees, const struct mounted *worktree)
{
    if (!is_touched(worktrees, worktree->folder, ".") ||
        !(worktree->present & ~lasting_entries(worktrees, worktree->folder)))
        return;
    autofree char *pointer = git_read_pointer(worktree->folder, "gitdir", "");
    autofree char *tree = pointer ? path_parent(pointer) : NULL;
    if (tree && scope_writes(tree))
        scope_report(tree, FOUND_HALF_REMOVED, NULL);
}

static void report_lost(const char *path, DIR *listing)
{
    size_t count = 0;

    for (const struct dirent *entry; count++ < MAX_ENTRIES && (entry = file_next_entry(listing));) {
        autofree char *folder = path_join(path, entry->d_name);
        struct stat info = look(folder, "gitdir");
        autofree char *pointer =
            snapshot_is_newer(&info) ? git_read_pointer(folder, "gitdir", "") : NULL;
        autofree char *tree = pointer ? path_parent(pointer) : NULL;
        if (tree && !scope_writes(tree) && !points_at(tree, folder))
            scope_report(tree, FOUND_LOST_WORKTREE, NULL);
    }
}

void git_worktrees_audit(void)
{
    struct table answers = {0};

    vec_each (repository, &repositories) {
        autofree char *path = path_join(repository->path, "worktrees");
        autodir DIR *listing = scope_list(path);
        struct stat info = listing ? look(path, ".") : (struct stat){0};
        bool same = listing && info.st_ino == repository->worktrees;

        vec_each (worktree, &repository->idle)
            audit_idle(repository, same ? dirfd(listing) : -1, worktree, &answers);
        for (size_t i = 0; same && i < repository->mounted.count; i++)
            report_half_removed(dirfd(listing), &repository->mounted.items[i]);
        if (listing && snapshot_is_newer(&info))
            report_lost(path, listing);
    }
    table_free(&answers, NULL);
}
