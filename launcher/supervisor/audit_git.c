#include "supervisor/audit_git.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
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

/* git replaces its index by rename, so a descriptor keeps the old one at no cost. */
static int first_index = -1;

static int open_index(const char *folder)
{
    autofree char *path = folder ? path_join(folder, "index") : NULL;

    return path ? file_open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0) : -1;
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
    return plan_writes(plan, path) && !shield_covering(plan, path);
}

static void audit_hooks(const struct plan *plan, const char *folder, bool redirected)
{
    autodir DIR *listing = is_open(plan, folder) ? opendir(folder) : NULL;
    size_t count = 0;

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);
        struct stat info;

        if (++count > MAX_HOOKS) {
            findings_add(folder, "changed", "holds too many git hooks to check");
            return;
        }
        if (!strchr(entry->d_name, '.') && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            (info.st_mode & 0111) && (redirected || is_fresh(path)))
            findings_add(path, "changed", "is a new git hook");
    }
}

/* Every submodule says where its work tree is. */
static bool names_tree(const struct git_setting *setting, const char *folder, const char *tree)
{
    if (!string_equal(setting->key, "core.worktree") || !setting->value)
        return false;
    autofree char *named = path_join(folder, setting->value);
    autofree char *canonical = path_canonical(named);
    return string_equal(canonical, tree);
}

/* `redirected`: a new pointer leads here, so what was here before counts as new too. */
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
        if (!fresh && is_open(plan, *file) && (redirected ? path_exists(*file) : is_fresh(*file)))
            fresh = *file;
    if (fresh && config.overgrown)
        findings_add(fresh, "changed", "is a git config that is too large to check");
    vec_each (setting, &config.settings) {
        if (fresh && git_setting_runs(setting) && !names_tree(setting, folder, tree)) {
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

void audit_git_tree(const struct plan *plan, const char *tree)
{
    autofree char *entry = path_join(tree, ".git");
    autofree char *config = path_join(entry, "config");
    autofree char *folder = shield_covering(plan, config) ? NULL : git_folder_of(tree);

    if (folder)
        audit_repository(plan, folder, tree, is_fresh(entry));
}

void audit_git_folder(const struct plan *plan, const char *folder)
{
    if (git_is_folder(folder))
        audit_repository(plan, folder, NULL, false);
}

struct comparison {
    const struct plan *plan;
    strings prefixes; /* the protected paths in the workspace, relative to it */
    VEC(struct git_index_entry) before;
    struct table positions; /* in `before`, plus one, by path */
    strings trees;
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

    if (entry->mode == GIT_INDEX_REPOSITORY && comparison->trees.count <= MAX_TREES)
        vec_push(&comparison->trees, path_join(comparison->plan->policy->workspace, entry->name));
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

static bool read_index(int fd, size_t id_size, git_index_visitor *visit, void *context)
{
    struct stat info;

    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return false;
    void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool valid = git_index_parse(bytes, (size_t)info.st_size, id_size, visit, context);
    munmap(bytes, (size_t)info.st_size);
    return valid;
}

static size_t id_size_of(const char *folder)
{
    autofree char *repository = git_main_folder(folder);
    autofree char *path = path_join(repository ? repository : folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, path, git_config_only_first, NULL);
    return string_equal(git_config_get(&config, "extensions.objectformat"), "sha256") ? 32 : 20;
}

static void compare_indexes(struct comparison *comparison, int last_index, size_t id_size)
{
    const struct plan *plan = comparison->plan;

    vec_each (shield, &plan->shields->list)
        if (shield->kind >= SHIELD_PROTECT && path_within(shield->path, plan->policy->workspace) &&
            !strstr(shield->path, "/.git/"))
            vec_push(&comparison->prefixes,
                     xstrdup(path_relative(shield->path, plan->policy->workspace)));
    if (comparison->prefixes.count > 0)
        read_index(first_index, id_size, remember, comparison);
    bool valid = read_index(last_index, id_size, compare, comparison);
    vec_each (old, &comparison->before) {
        if (valid && !old->skipped && path_exists(old->name))
            name_stale(plan, old->name);
        free(old->name);
    }
    free(comparison->before.items);
    strings_free(&comparison->prefixes);
    table_free(&comparison->positions, NULL);
}

static bool is_same_index(int last_index)
{
    struct stat first;
    struct stat last;

    return fstat(first_index, &first) == 0 && fstat(last_index, &last) == 0 &&
           first.st_ino == last.st_ino && !snapshot_is_newer(&last);
}

void audit_git_index(const struct plan *plan)
{
    const char *workspace = plan->policy->workspace;
    autofree char *folder = git_folder_of(workspace);
    autoclose int last_index = open_index(folder);
    struct comparison comparison = {.plan = plan};

    if (last_index >= 0 && !is_same_index(last_index))
        compare_indexes(&comparison, last_index, id_size_of(folder));
    git_list_submodules(workspace, &comparison.trees);
    audit_git_tree(plan, workspace);
    for (size_t i = 0; i < comparison.trees.count && i < MAX_TREES; i++)
        audit_git_tree(plan, comparison.trees.items[i]);
    if (comparison.trees.count > MAX_TREES)
        findings_add(workspace, "changed", "has too many embedded repositories to check");
    strings_free(&comparison.trees);
}
