#include "scanner/audit_git.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_config.h"
#include "host/host.h"
#include "plan/exposure.h"
#include "plan/protect.h"
#include "scanner/audit_note.h"
#include "scanner/git.h"
#include "scanner/git_script.h"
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

static bool is_open(const struct plan *plan, const char *path)
{
    autofree char *parent = path_parent(path);
    autofree char *folder = strstr(path, "/../") ? path_canonical(parent) : xstrdup(parent);
    autofree char *place = path_join(folder, path_name(path));

    return host_box_writes(place) && !protect_covering(plan, place);
}

/* `redirected`: git has newly been led to `path`, so it counts as new even if it was there before.
 */
static bool is_new(const struct plan *plan, const char *path, bool redirected)
{
    return redirected && !exposure_is_listed(plan, path, PATH_UNPROTECT) ? path_exists(path)
                                                                         : is_fresh(path);
}

/* A path such as /proc/self/cwd/x leads git to another file than it leads the audit. */
static void audit_route(const char *blamed, const char *path)
{
    autowalk struct path_walk walk = path_walk(path);
    bool through_proc = path_within(walk.path, "/proc");

    vec_each (step, &walk.steps)
        through_proc |= path_within(step->path, "/proc");
    if (through_proc)
        audit_note(blamed, "leads git through /proc, so it was not checked");
}

static void audit_pointer(const char *folder, const char *name, const char *prefix)
{
    autofree char *file = path_join(folder, name);
    autofree char *target = git_pointer_text(folder, name, prefix);

    audit_route(file, file);
    if (target)
        audit_route(file, target);
}

static void audit_hooks(const struct plan *plan, const char *folder, bool redirected)
{
    size_t count = 0;

    if (!is_open(plan, folder))
        return;
    audit_route(folder, folder);
    redirected |= is_fresh(folder);
    autodir DIR *listing = host_list(folder, HOST_ANY);
    if (!listing)
        snapshot_name_unlisted(folder);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);
        struct stat info;

        if (++count > MAX_HOOKS) {
            audit_note(folder, "holds too many git hooks to check");
            return;
        }
        if (entry->d_type == DT_LNK)
            audit_route(path, path);
        if (!strchr(entry->d_name, '.') && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            (info.st_mode & 0111) && is_new(plan, path, redirected))
            audit_note(path, "is a new git hook");
    }
}

static void audit_script(const char *path, bool runs, void *plan)
{
    if (runs && is_fresh(path) && is_open(plan, path))
        audit_note(path, "was written while the box ran, and a git setting runs it");
}

/* Every value counts, since git passes over an optional path that is absent. */
static void audit_named(const struct plan *plan, const struct git_config *config, const char *base,
                        bool redirected)
{
    vec_each (setting, &config->settings) {
        autofree char *hooks = string_equal(setting->key, "core.hookspath")
                                   ? git_config_path(setting->value, base)
                                   : NULL;
        if (hooks)
            audit_hooks(plan, hooks, redirected);
        git_script_list(setting, base, audit_script, (void *)plan);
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

    audit_pointer(folder, "commondir", "");
    audit_route(shared, shared);
    redirected |= is_fresh(pointer);
    git_config_load(&config, shared, NULL, NULL);
    git_config_load(&config, own, NULL, NULL);
    vec_each (file, &config.files)
        if (!fresh && is_open(plan, *file) && is_new(plan, *file, redirected))
            fresh = *file;
    if (fresh && config.overgrown)
        audit_note(fresh, "is a git config that is too large to check");
    /* Every submodule says where its work tree is. */
    autofree char *named_tree = git_config_tree(&config, folder);
    bool own_tree = tree && string_equal(named_tree, tree);
    vec_each (setting, &config.settings) {
        if (fresh && git_setting_runs(setting) &&
            !(own_tree && string_equal(setting->key, "core.worktree"))) {
            autofree char *name = git_setting_name(setting);
            audit_note(fresh, "is a git config whose %s can run commands", name);
        }
    }
    audit_hooks(plan, hooks, redirected);

    autoconfig struct git_config user = {0};
    git_config_load_user(&user, NULL, NULL);
    audit_named(plan, &config, tree ? tree : folder, redirected);
    audit_named(plan, &user, tree ? tree : folder, redirected);
}

void audit_git_tree(const struct plan *plan, const char *tree, bool redirected)
{
    autofree char *entry = path_join(tree, ".git");
    autofree char *config = path_join(entry, "config");

    if (protect_covering(plan, config))
        return;
    audit_pointer(tree, ".git", "gitdir: ");
    autofree char *folder = git_folder_of(tree);
    if (folder)
        audit_repository(plan, folder, tree, redirected || is_fresh(entry));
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
    bool ordinary = tree && !path_within(plan->policy->workspace, tree) && host_box_writes(tree);
    audit_repository(plan, folder, ordinary ? tree : NULL, true);
}

void audit_git_modules(const struct plan *plan)
{
    __attribute__((cleanup(strings_free))) strings folders = {0};
    size_t entries = 0;

    vec_each (path, &plan->protections->modules) {
        bool repository = git_is_folder(*path);

        audit_git_tree(plan, *path, true);
        if (repository)
            audit_module(plan, *path);
        vec_push(&folders, path_join(*path, repository ? "modules" : "."));
    }
    /* The list grows, since a submodule's name may have slashes, and submodules nest. */
    for (size_t i = 0; i < folders.count; i++) {
        autodir DIR *listing = host_list(folders.items[i], HOST_ANY);

        if (!listing)
            snapshot_name_unlisted(folders.items[i]);
        for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
            autofree char *child = path_join(folders.items[i], entry->d_name);
            autofree char *config = path_join(child, "config");

            if (++entries > MAX_TREES) {
                audit_note(folders.items[i], "holds too many submodules to check");
                return;
            }
            if (protect_covering(plan, config))
                continue;
            bool repository = git_is_folder(child);
            if (repository)
                audit_module(plan, child);
            vec_push(&folders, path_join(child, repository ? "modules" : "."));
        }
    }
}

void audit_git_submodules(const struct plan *plan)
{
    const char *workspace = plan->policy->workspace;
    __attribute__((cleanup(strings_free))) strings submodules = {0};
    autofree char *file = path_join(workspace, ".gitmodules");

    audit_git_tree(plan, workspace, false);
    if (!git_list_submodules(workspace, &submodules))
        audit_note(file, "is too large, so the submodules that it lists were not checked");
    /* A submodule that was there at the start is shielded, so any other is new. */
    vec_each (named, &submodules) {
        autofree char *tree = path_canonical(*named);
        audit_git_tree(plan, tree, true);
    }
}
