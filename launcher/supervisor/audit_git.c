#include "supervisor/audit_git.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "box/exposure.h"
#include "box/git.h"
#include "box/git_config.h"
#include "box/git_index.h"
#include "box/shield.h"
#include "policy/places.h"
#include "supervisor/findings.h"
#include "supervisor/snapshot.h"

enum {
    MAX_HOOKS = 1024,
    MAX_TREES = 4096,
    MAX_PROTECTED_ENTRIES = 100000,
};

struct index {
    int fd;
    bool absent;
};

/* git replaces its index by rename, so a descriptor keeps the old one at no cost. */
static struct index first_index;

static struct index open_index(const char *folder)
{
    autofree char *path = folder ? path_join(folder, "index") : NULL;
    int fd = path ? file_open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0) : -1;

    return (struct index){fd, fd < 0 && (!path || errno == ENOENT || errno == ENOTDIR)};
}

void audit_git_begin(const struct plan *plan)
{
    autofree char *folder = git_folder_of(plan->policy->workspace);

    first_index = open_index(folder);
}

static bool is_fresh(const char *path)
{
    struct stat link;
    struct stat target;

    return lstat(path, &link) == 0 && !S_ISDIR(link.st_mode) &&
           (snapshot_is_newer(&link) ||
            (S_ISLNK(link.st_mode) && stat(path, &target) == 0 && snapshot_is_newer(&target)));
}

static bool is_open(const struct plan *plan, const char *path)
{
    autofree char *parent = path_parent(path);
    autofree char *folder = strstr(path, "/../") ? path_canonical(parent) : xstrdup(parent);
    autofree char *place = path_join(folder, path_name(path));

    return plan_writes(plan, place) && !shield_covering(plan, place);
}

/* `redirected`: git has newly been led to `path`, so it counts as new even if it was there before.
 */
static bool is_new(const struct plan *plan, const char *path, bool redirected)
{
    return redirected && !exposure_is_listed(plan, path, PATH_UNPROTECT) ? path_exists(path)
                                                                         : is_fresh(path);
}

static void audit_hooks(const struct plan *plan, const char *folder, bool redirected)
{
    size_t count = 0;

    if (!is_open(plan, folder))
        return;
    autodir DIR *listing = opendir(folder);
    if (!listing)
        snapshot_name_unlisted(folder);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);
        struct stat info;

        if (++count > MAX_HOOKS) {
            findings_add(folder, "changed", "holds too many git hooks to check");
            return;
        }
        if (!strchr(entry->d_name, '.') && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            (info.st_mode & 0111) && is_new(plan, path, redirected))
            findings_add(path, "changed", "is a new git hook");
    }
}

static void audit_repository(const struct plan *plan, const char *folder, const char *tree,
                             bool redirected)
{
    autofree char *pointer = path_join(folder, "commondir");
    autofree char *common = git_read_pointer(folder, "commondir", "");
    autofree char *shared = path_join(common ? common : folder, "config");
    autofree char *hooks = path_join(common ? common : folder, "hooks");
    autofree char *own = path_join(folder, "config.worktree");
    autoconfig struct git_config config = {0};
    const char *fresh = NULL;

    redirected |= is_fresh(pointer);
    git_config_load(&config, shared, NULL, NULL);
    git_config_load(&config, own, NULL, NULL);
    vec_each (file, &config.files)
        if (!fresh && is_open(plan, *file) && is_new(plan, *file, redirected))
            fresh = *file;
    if (fresh && config.overgrown)
        findings_add(fresh, "changed", "is a git config that is too large to check");
    /* Every submodule says where its work tree is. */
    autofree char *named_tree = git_config_tree(&config, folder);
    bool own_tree = tree && string_equal(named_tree, tree);
    vec_each (setting, &config.settings) {
        if (fresh && git_setting_runs(setting) &&
            !(own_tree && string_equal(setting->key, "core.worktree"))) {
            autofree char *name = git_setting_name(setting);
            findings_add(fresh, "changed", "is a git config whose %s can run commands", name);
        }
    }
    audit_hooks(plan, hooks, redirected);

    autoconfig struct git_config user = {0};
    git_config_load_user(&user, NULL, NULL);
    const char *value = git_config_get(&config, "core.hookspath");
    autofree char *elsewhere = git_config_path(
        value ? value : git_config_get(&user, "core.hookspath"), tree ? tree : folder);
    if (elsewhere)
        audit_hooks(plan, elsewhere, redirected);
}

static void audit_tree(const struct plan *plan, const char *tree, bool redirected)
{
    autofree char *entry = path_join(tree, ".git");
    autofree char *config = path_join(entry, "config");
    autofree char *folder = shield_covering(plan, config) ? NULL : git_folder_of(tree);

    if (folder)
        audit_repository(plan, folder, tree, redirected || is_fresh(entry));
}

void audit_git_tree(const struct plan *plan, const char *tree)
{
    audit_tree(plan, tree, false);
}

void audit_git_folder(const struct plan *plan, const char *folder)
{
    if (git_is_folder(folder))
        audit_repository(plan, folder, NULL, false);
}

/* A git folder that was there at the start is shielded, so any other is new. */
static void audit_module(const struct plan *plan, const char *path)
{
    autofree char *folder = path_canonical(path);
    autofree char *file = path_join(folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, file, git_config_only_first, NULL);
    autofree char *tree = git_config_tree(&config, folder);
    bool ordinary = tree && !path_within(plan->policy->workspace, tree) && plan_writes(plan, tree);
    audit_repository(plan, folder, ordinary ? tree : NULL, true);
}

void audit_git_modules(const struct plan *plan)
{
    __attribute__((cleanup(strings_free))) strings folders = {0};
    size_t entries = 0;

    vec_each (path, &plan->shields->modules)
        vec_push(&folders, xstrdup(*path));
    /* The list grows, since a submodule's name may have slashes, and submodules nest. */
    for (size_t i = 0; i < folders.count; i++) {
        autodir DIR *listing = opendir(folders.items[i]);

        if (!listing)
            snapshot_name_unlisted(folders.items[i]);
        for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
            autofree char *child = path_join(folders.items[i], entry->d_name);
            autofree char *config = path_join(child, "config");

            if (++entries > MAX_TREES) {
                findings_add(folders.items[i], "changed", "holds too many submodules to check");
                return;
            }
            if (shield_covering(plan, config))
                continue;
            bool repository = git_is_folder(child);
            if (repository)
                audit_module(plan, child);
            vec_push(&folders, path_join(child, repository ? "modules" : "."));
        }
    }
}

struct comparison {
    const struct plan *plan;
    strings prefixes; /* the protected paths in the workspace, relative to it */
    VEC(struct git_index_entry) before;
    struct table positions;   /* in `before`, plus one, by path */
    struct table first_trees; /* the names of the repositories that the first index lists */
    size_t trees;
};

/* The absolute path of an entry that a shield protects, or NULL. */
static char *protected_path(const struct comparison *comparison, const char *name)
{
    vec_each (prefix, &comparison->prefixes) {
        if (!string_equal(*prefix, ".") && !path_within(name, *prefix))
            continue;
        autofree char *path = path_join(comparison->plan->policy->workspace, name);
        return shield_covering(comparison->plan, path) ? take_memory(&path) : NULL;
    }
    return NULL;
}

static void remember(const struct git_index_entry *entry, void *context)
{
    struct comparison *comparison = context;
    autofree char *path = protected_path(comparison, entry->name);

    if (entry->mode == GIT_INDEX_REPOSITORY && comparison->first_trees.count < MAX_TREES)
        table_put_string(&comparison->first_trees, entry->name, comparison);
    if (!path || comparison->before.count >= MAX_PROTECTED_ENTRIES ||
        table_get_string(&comparison->positions, path))
        return;
    struct git_index_entry copy = *entry;
    copy.name = take_memory(&path);
    vec_push(&comparison->before, copy);
    table_put_string(&comparison->positions, copy.name, (void *)comparison->before.count);
}

static void name_stale(const struct plan *plan, const char *path)
{
    autofree char *name =
        places_abbreviate(shield_covering(plan, path)->path, plan->policy->workspace);
    autotext struct text word = {0};

    text_add_shell(&word, name);
    findings_add(path, "changed",
                 "git could not update it; see `git diff`, and run with --unprotect %s", word.data);
}

/* git notes a file's time and size in the index when it has written or read that very file. */
static bool matches_file(const struct git_index_entry *entry, const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && (uint32_t)info.st_mtim.tv_sec == entry->modified &&
           (entry->size == 0 || (uint32_t)info.st_size == entry->size);
}

static void compare(const struct git_index_entry *entry, void *context)
{
    struct comparison *comparison = context;
    autofree char *path = protected_path(comparison, entry->name);

    if (entry->mode == GIT_INDEX_REPOSITORY && comparison->trees++ < MAX_TREES) {
        autofree char *tree = path_join(comparison->plan->policy->workspace, entry->name);
        audit_tree(comparison->plan, tree,
                   !table_get_string(&comparison->first_trees, entry->name));
    }
    if (!path)
        return;
    size_t position = (size_t)table_get_string(&comparison->positions, path);
    struct git_index_entry *old = position ? &comparison->before.items[position - 1] : NULL;
    bool same = old && old->mode == entry->mode && memcmp(old->id, entry->id, sizeof(old->id)) == 0;
    if (!same && !entry->skipped && !matches_file(entry, path))
        name_stale(comparison->plan, path);
    if (old)
        old->skipped = true;
}

static enum git_index_form read_index(struct index index, size_t id_size, git_index_visitor *visit,
                                      void *context)
{
    struct stat info;

    if (index.absent)
        return GIT_INDEX_WHOLE;
    if (fstat(index.fd, &info) < 0 || !S_ISREG(info.st_mode))
        return GIT_INDEX_MALFORMED;
    void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, index.fd, 0);
    if (bytes == MAP_FAILED)
        return GIT_INDEX_MALFORMED;
    enum git_index_form form =
        git_index_parse(bytes, (size_t)info.st_size, id_size, visit, context);
    munmap(bytes, (size_t)info.st_size);
    return form;
}

static void compare_indexes(const struct plan *plan, const char *folder, struct index last_index)
{
    const char *workspace = plan->policy->workspace;
    autofree char *repository = git_main_folder(folder);
    autofree char *settings = path_join(repository ? repository : folder, "config");
    autofree char *path = path_join(folder, "index");
    autoconfig struct git_config config = {0};
    struct comparison comparison = {.plan = plan};

    git_config_load_user(&config, NULL, NULL);
    git_config_load(&config, settings, git_config_only_first, NULL);
    size_t id_size =
        string_equal(git_config_get(&config, "extensions.objectformat"), "sha256") ? 32 : 20;
    vec_each (shield, &plan->shields->list)
        if (shield->kind >= SHIELD_PROTECT && path_within(shield->path, workspace) &&
            !strstr(shield->path, "/.git/"))
            vec_push(&comparison.prefixes, xstrdup(path_relative(shield->path, workspace)));

    enum git_index_form first = read_index(first_index, id_size, remember, &comparison);
    enum git_index_form last = read_index(last_index, id_size, compare, &comparison);
    bool chosen = last == GIT_INDEX_SPLIT && git_config_enabled(&config, "core.splitindex");
    if (last != GIT_INDEX_WHOLE && last != first && !chosen)
        findings_add(path, "changed", "is %s, so the repositories that it lists were not checked",
                     last == GIT_INDEX_SPLIT ? "now split" : "not as git writes it");
    if (comparison.trees > MAX_TREES)
        findings_add(workspace, "changed", "has too many embedded repositories to check");
    vec_each (old, &comparison.before) {
        if (last == GIT_INDEX_WHOLE && !old->skipped && path_exists(old->name))
            name_stale(plan, old->name);
        free(old->name);
    }
    free(comparison.before.items);
    strings_free(&comparison.prefixes);
    table_free(&comparison.positions, NULL);
    table_free(&comparison.first_trees, NULL);
}

static bool is_same_index(struct index last_index)
{
    struct stat first;
    struct stat last;

    return fstat(first_index.fd, &first) == 0 && fstat(last_index.fd, &last) == 0 &&
           first.st_ino == last.st_ino && !snapshot_is_newer(&last);
}

void audit_git_index(const struct plan *plan)
{
    const char *workspace = plan->policy->workspace;
    __attribute__((cleanup(strings_free))) strings submodules = {0};
    autofree char *folder = git_folder_of(workspace);

    if (!folder)
        return;
    struct index last_index = open_index(folder);
    audit_git_tree(plan, workspace);
    if (!last_index.absent && !is_same_index(last_index))
        compare_indexes(plan, folder, last_index);
    release_fd(&last_index.fd);
    /* A submodule that was there at the start is shielded, so any other is new. */
    git_list_submodules(workspace, &submodules);
    for (size_t i = 0; i < submodules.count && i < MAX_TREES; i++)
        audit_tree(plan, submodules.items[i], true);
    if (submodules.count > MAX_TREES)
        findings_add(workspace, "changed", "has too many embedded repositories to check");
}
