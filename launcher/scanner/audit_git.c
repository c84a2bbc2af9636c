/* SPDX-License-Identifier: MIT */
#include "scanner/audit_git.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/git_load.h"
#include "scanner/git_repository.h"
#include "scanner/git_script.h"
#include "scanner/scope.h"
#include "scanner/snapshot.h"

enum {
    MAX_HOOKS = 1024,
    MAX_TREES = 4096,
};

static bool is_fresh(const char *path)
{
    struct stat link;
    struct stat target;

    return lstat(path, &link) == 0 && !S_ISDIR(link.st_mode) &&
           (snapshot_is_newer(&link) ||
            (S_ISLNK(link.st_mode) && stat(path, &target) == 0 && snapshot_is_newer(&target)));
}

static bool is_open(const char *path)
{
    autofree char *parent = path_parent(path);
    autofree char *folder = strstr(path, "/../") ? path_canonical(parent) : xstrdup(parent);
    autofree char *place = path_join(folder, path_name(path));

    return scope_writes(place) && !scope_protection(place);
}

/* An unprotect line spells the home as the user does, which may be through a symlink. */
static bool is_unprotected(const char *path)
{
    const char *home = scope_get(SCOPE_REAL_HOME);
    autofree char *spelled = path_within(path, home)
                                 ? path_join(getenv("HOME"), path_relative(path, home))
                                 : xstrdup(path);

    vec_each (line, &scope.items[SCOPE_UNPROTECTED])
        if (path_within(path, *line) || path_within(spelled, *line))
            return true;
    return false;
}

/*
 * `redirected`: git has newly been led to `path`, so it counts as new even if it was there before.
 */
static bool is_new(const char *path, bool redirected)
{
    return redirected && !is_unprotected(path) ? path_exists(path) : is_fresh(path);
}

/* A path such as /proc/self/cwd/x leads git to another file than it leads the audit. */
static void audit_route(const char *blamed, const char *path)
{
    autowalk struct path_walk walk = path_walk(path);
    bool through_proc = path_within(walk.path, "/proc");

    vec_each (step, &walk.steps)
        through_proc |= path_within(step->path, "/proc");
    if (through_proc)
        scope_report(blamed, UNCHECKED_PROC, NULL);
}

static void audit_pointer(const char *folder, const char *name, const char *prefix)
{
    autofree char *file = path_join(folder, name);
    autofree char *target = git_pointer_text(folder, name, prefix);

    audit_route(file, file);
    if (target)
        audit_route(file, target);
}

static void audit_hooks(const char *folder, bool redirected)
{
    size_t count = 0;

    if (!is_open(folder))
        return;
    audit_route(folder, folder);
    redirected |= is_fresh(folder);
    autodir DIR *listing = scope_list(folder);
    if (!listing)
        snapshot_report_unlisted(folder);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);
        struct stat info;

        if (++count > MAX_HOOKS) {
            scope_report(folder, UNCHECKED_HOOKS, NULL);
            return;
        }
        if (entry->d_type == DT_LNK)
            audit_route(path, path);
        if (!strchr(entry->d_name, '.') && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            (info.st_mode & 0111) && is_new(path, redirected))
            scope_report(path, FOUND_HOOK, NULL);
    }
}

static void audit_script(const char *path, bool runs, void *context)
{
    (void)context;
    if (runs && is_fresh(path) && is_open(path))
        scope_report(path, FOUND_SCRIPT, NULL);
}

/* Every value counts, since git passes over an optional path that is absent. */
static void audit_named(const struct git_config *config, const char *base, bool redirected)
{
    vec_each (setting, &config->settings) {
        autofree char *hooks = string_equal(setting->key, "core.hookspath")
                                   ? git_config_path(setting->value, base)
                                   : NULL;
        if (hooks)
            audit_hooks(hooks, redirected);
        git_script_list(setting, base, audit_script, NULL);
    }
}

static void audit_repository(const char *folder, const char *tree, bool redirected)
{
    autofree char *pointer = path_join(folder, "commondir");
    autofree char *common = git_read_pointer(folder, "commondir", "");
    autofree char *shared = path_join(common ? common : folder, "config");
    autofree char *hooks = path_join(common ? common : folder, "hooks");
    autofree char *own = path_join(folder, "config.worktree");
    autoconfig struct git_config config = {0};
    const char *fresh = NULL;

    audit_pointer(folder, "commondir", "");
    audit_route(shared, shared);
    redirected |= is_fresh(pointer);
    git_config_load(&config, shared, NULL);
    git_config_load(&config, own, NULL);
    vec_each (file, &config.files)
        if (!fresh && is_open(*file) && is_new(*file, redirected))
            fresh = *file;
    if (fresh && config.overgrown)
        scope_report(fresh, UNCHECKED_CONFIG, NULL);
    /* Every submodule says where its work tree is. */
    autofree char *named_tree = git_config_tree(&config, folder);
    bool own_tree = tree && string_equal(named_tree, tree);
    vec_each (setting, &config.settings) {
        if (fresh && git_setting_runs(setting) &&
            !(own_tree && string_equal(setting->key, "core.worktree"))) {
            autofree char *name = git_setting_name(setting);
            scope_report(fresh, FOUND_SETTING, name);
        }
    }
    audit_hooks(hooks, redirected);

    autoconfig struct git_config user = {0};
    git_config_load_user(&user, NULL);
    audit_named(&config, tree ? tree : folder, redirected);
    audit_named(&user, tree ? tree : folder, redirected);
}

void audit_git_tree(const char *tree, bool redirected)
{
    autofree char *entry = path_join(tree, ".git");
    autofree char *config = path_join(entry, "config");

    if (scope_protection(config))
        return;
    audit_pointer(tree, ".git", "gitdir: ");
    autofree char *folder = git_folder_of(tree);
    if (folder)
        audit_repository(folder, tree, redirected || is_fresh(entry));
}

void audit_git_folder(const char *folder)
{
    if (git_is_folder(folder))
        audit_repository(folder, NULL, false);
}

/* A git folder that was there at the start is protected, so any other is new. */
static void audit_module(const char *path)
{
    autofree char *folder = path_canonical(path);
    autofree char *file = path_join(folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, file, git_config_only_first);
    autofree char *tree = git_config_tree(&config, folder);
    bool ordinary = tree && !path_within(scope.workspace, tree) && scope_writes(tree);
    audit_repository(folder, ordinary ? tree : NULL, true);
}

void audit_git_modules(void)
{
    __attribute__((cleanup(strings_free))) strings folders = {0};
    size_t entries = 0;

    vec_each (path, &scope.items[SCOPE_MODULES]) {
        bool repository = git_is_folder(*path);

        audit_git_tree(*path, true);
        if (repository)
            audit_module(*path);
        vec_push(&folders, path_join(*path, repository ? "modules" : "."));
    }
    /* The list grows, since a submodule's name may have slashes, and submodules nest. */
    for (size_t i = 0; i < folders.count; i++) {
        autodir DIR *listing = scope_list(folders.items[i]);

        if (!listing)
            snapshot_report_unlisted(folders.items[i]);
        for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
            autofree char *child = path_join(folders.items[i], entry->d_name);
            autofree char *config = path_join(child, "config");

            if (++entries > MAX_TREES) {
                scope_report(folders.items[i], UNCHECKED_MODULES, NULL);
                return;
            }
            if (scope_protection(config))
                continue;
            bool repository = git_is_folder(child);
            if (repository)
                audit_module(child);
            vec_push(&folders, path_join(child, repository ? "modules" : "."));
        }
    }
}

void audit_git_submodules(void)
{
    const char *workspace = scope.workspace;
    __attribute__((cleanup(strings_free))) strings submodules = {0};
    autofree char *file = path_join(workspace, ".gitmodules");

    audit_git_tree(workspace, false);
    if (!git_list_submodules(workspace, &submodules))
        scope_report(file, UNCHECKED_GITMODULES, NULL);
    /* A submodule that was there at the start is protected, so any other is new. */
    vec_each (named, &submodules) {
        autofree char *tree = path_canonical(*named);
        audit_git_tree(tree, true);
    }
}
