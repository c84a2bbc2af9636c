/* SPDX-License-Identifier: MIT */
/*
 * Lists the files that decide what git runs. The survey follows every pointer
 * and include, whoever wrote it and whatever its condition: a protection can only take access away.
 */
#include "scanner/git_survey.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "base/table.h"
#include "scanner/git_load.h"
#include "scanner/git_repository.h"
#include "scanner/git_script.h"
#include "scanner/git_user.h"
#include "scanner/git_worktrees.h"
#include "scanner/reply.h"
#include "scanner/scope.h"

enum {
    MAX_PLACES = 4096,
    MAX_NESTING = 32,
    MAX_NEIGHBOURS = 256,
};

/* clang-format off */
static const char *const hook_names[] = {
    "applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit",
    "prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge",
    "pre-push", "reference-transaction", "pre-auto-gc", "post-rewrite", "post-index-change",
    "sendemail-validate", "pre-receive", "update", "proc-receive", "post-receive", "post-update",
    "push-to-checkout", "p4-changelist", "p4-prepare-changelist", "p4-post-changelist",
    "p4-pre-submit",
};
/* clang-format on */

struct survey {
    struct git_config general; /* the system's and the user's */
    struct table trees;
    struct table folders;
    size_t places;
    unsigned nesting;
};

static void survey_tree(struct survey *survey, const char *tree);
static void survey_folder(struct survey *survey, const char *folder);

static void send_path(const char *path, enum git_role role)
{
    reply_add(&git_path_record, &(struct git_path){role, path});
}

static void send_name(const char *folder, const char *name, enum git_role role)
{
    autofree char *path = path_join(folder, name);

    send_path(path, role);
}

static void count(struct survey *survey, const char *path)
{
    if (++survey->places <= MAX_PLACES && survey->nesting <= MAX_NESTING)
        return;
    die_with_fix(error_of("cannot protect git's files: there are more than %d git folders and work "
                          "trees, or they nest more than %d deep, at %s",
                          MAX_PLACES, MAX_NESTING, path),
                 "remove those that are not in use");
}

static bool first_time(struct survey *survey, struct table *seen, const char *path)
{
    if (table_get_string(seen, path))
        return false;
    count(survey, path);
    table_put_string(seen, path, survey);
    return true;
}

/* An earlier box may have taken away only the right to list it, which git can do without. */
static DIR *open_listing(const char *path)
{
    DIR *listing = file_open_folder(AT_FDCWD, path);
    int error = errno;
    struct stat info;

    if (listing || !scope_writes(path))
        return listing;
    path_require_answer(path, error);
    if (error != EACCES || lstat(path, &info) < 0 || info.st_uid != geteuid())
        return NULL;
    die_with_fix(error_of("cannot protect git's files in %s: it cannot be listed", path),
                 "chmod u+rx it");
}

static void check_size(const struct git_config *config)
{
    if (!config->overgrown)
        return;
    die_with_fix(
        error_of("cannot protect what %s includes: it is too large, or includes too many files",
                 config->files.items[0]),
        "look at the file, and shorten it");
}

static void note_hooks(const char *value, const char *base)
{
    autofree char *named = git_config_path(value, base);
    autofree char *hooks = named ? path_canonical(named) : NULL;
    bool optional = string_after(value, GIT_OPTIONAL);

    if (!named)
        return;
    /* A stub for an optional folder would turn off the hooks that git uses without it. */
    send_path(named, optional ? GIT_FILE : GIT_HOOKS);
    if (optional) /* as git before 2.52 reads it */
        send_name(base, value, GIT_FILE);
    if (path_within(scope.workspace, hooks))
        for (size_t i = 0; i < ARRAY_LEN(hook_names); i++)
            send_name(hooks, hook_names[i], GIT_FILE);
}

/* A mere argument may be source code, and a package manager must be able to replace its files. */
static void note_script(const char *path, bool runs, void *context)
{
    struct stat info;

    (void)context;
    if (stat(path, &info) < 0 ? runs : S_ISREG(info.st_mode))
        send_path(path, runs && !strstr(path, "/node_modules/") ? GIT_FILE : GIT_WATCHED);
}

/*
 * A push runs the hooks of a local remote, and scheduled maintenance obeys a repository's config.
 */
static void note_repository(struct survey *survey, const char *value, const char *base)
{
    const char *local = string_after(value, "file://");
    autofree char *named = git_config_path(local ? local : value, base);
    autofree char *suffixed = named ? xasprintf("%s.git", named) : NULL;

    if (!named || (!local && value[strcspn(value, ":/")] == ':'))
        return;
    for (int i = 0; i < 2; i++) {
        autofree char *path = path_canonical(i ? suffixed : named);

        if (!scope_writes(path))
            continue;
        survey_tree(survey, path);
        if (git_is_folder(path))
            survey_folder(survey, path);
        else if (!path_exists(path))
            send_path(path, GIT_MODULES);
    }
}

/* Notes what settings name. Commands run in `base`, but the hooks of a push in the git `folder`. */
static void note_named(struct survey *survey, const struct git_config *config, const char *base,
                       const char *folder)
{
    vec_each (setting, &config->settings) {
        const char *key = setting->key;
        const char *value = setting->value;

        if (!value || !*value)
            continue;
        git_script_list(setting, base, note_script, NULL);
        if (string_equal(key, "core.hookspath")) {
            autofree char *pushed = git_config_path(value, folder);
            autofree char *named = git_config_path(value, base);

            note_hooks(value, base);
            if (pushed && !string_equal(pushed, folder) && !string_equal(pushed, named) &&
                !strstr(value, ".."))
                send_path(pushed, GIT_FILE);
        } else if (string_equal(key, "init.templatedir")) {
            note_hooks(value, base);
        } else if (fnmatch("remote.*url", key, 0) == 0 ||
                   (string_equal(key, "maintenance.repo") && string_equal(base, "/")) ||
                   fnmatch("submodule.*.gitdir", key, 0) == 0) {
            note_repository(survey, value, base);
        }
    }
}

static void note_files(const struct git_config *config)
{
    check_size(config);
    vec_each (file, &config->files)
        send_path(*file, strstr(*file, GIT_OPTIONAL) ? GIT_UNUSED_CONFIG : GIT_CONFIG);
}

/* Notes the settings and hooks that apply to the git folder `folder`, with `tree` if it has one. */
static void survey_settings(struct survey *survey, const char *folder, const char *repository,
                            const char *tree)
{
    autoconfig struct git_config config = {0};
    autofree char *shared = path_join(repository, "config");
    autofree char *own = path_join(folder, "config.worktree");

    git_config_load(&config, shared, NULL);
    if (git_config_enabled(&config, "extensions.worktreeconfig"))
        git_config_load(&config, own, NULL);
    else
        send_path(own, GIT_UNUSED_CONFIG);
    note_files(&config);

    autofree char *configured = git_config_tree(&config, folder);
    const char *base = tree ? tree : configured ? configured : folder;
    survey->nesting++;
    note_named(survey, &survey->general, base, folder);
    note_named(survey, &config, base, folder);
    survey->nesting--;
    if (configured)
        survey_tree(survey, configured);
}

/* A submodule's name may have slashes, so its git folder may lie deeper than `path`'s entries. */
static void survey_modules(struct survey *survey, const char *path)
{
    autodir DIR *listing = open_listing(path);

    survey->nesting++;
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(path, entry->d_name);
        autofree char *config = path_join(child, "config");

        count(survey, child);
        if (entry->d_type != DT_DIR)
            continue;
        if (path_exists(config) && !path_is_folder(config))
            survey_folder(survey, child);
        else
            survey_modules(survey, child);
    }
    survey->nesting--;
}

static void survey_worktrees(struct survey *survey, const char *repository)
{
    __attribute__((cleanup(strings_free))) strings folders = {0};
    autofree char *path = path_join(repository, "worktrees");
    autodir DIR *listing = open_listing(path);

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(path, entry->d_name);

        count(survey, child);
        if (entry->d_type == DT_DIR && !table_get_string(&survey->folders, child))
            vec_push(&folders, take_memory(&child));
    }
    git_worktrees_take_idle(repository, listing, &folders, &survey->general);
    vec_each (folder, &folders)
        survey_folder(survey, *folder);
}

/* Notes the work tree that the git folder `folder` was linked to. */
static void survey_linked_tree(struct survey *survey, const char *folder)
{
    autofree char *entry = git_read_pointer(folder, "gitdir", "");

    if (!entry)
        return;
    autofree char *tree = path_parent(entry);
    if (scope_writes(tree)) {
        send_path(tree, GIT_LINKED_TREE);
        survey_tree(survey, tree);
    } else if (scope_writes(folder)) {
        autofree char *back = git_folder_of(tree);
        if (!back || !string_equal(back, folder))
            return;
        send_name(tree, ".git", GIT_UNSEEN_TREE);
        send_path(tree, GIT_TREE);
    }
}

/* Notes what a git folder holds, but for its settings; true if this is the first time. */
static bool survey_contents(struct survey *survey, const char *folder, const char *repository)
{
    if (!first_time(survey, &survey->folders, folder))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(git_watched_names); i++)
        send_name(folder, git_watched_names[i], GIT_WATCHED);
    if (repository) {
        send_name(folder, "commondir", GIT_FILE);
        send_name(folder, "gitdir", GIT_FILE);
        survey_folder(survey, repository);
        survey_linked_tree(survey, folder);
    } else {
        send_name(folder, "commondir", GIT_REDIRECT);
        send_name(folder, "hooks", GIT_HOOKS);
        survey_worktrees(survey, folder);
    }
    autofree char *modules = path_join(folder, "modules");
    send_path(modules, GIT_MODULES);
    survey_modules(survey, modules);
    return true;
}

static void survey_folder(struct survey *survey, const char *folder)
{
    autofree char *repository = git_main_folder(folder);
    autofree char *parent = path_parent(folder);
    const char *tree = string_equal(path_name(folder), ".git") ? parent : NULL;

    if (survey_contents(survey, folder, repository))
        survey_settings(survey, folder, repository ? repository : folder, tree);
}

static void survey_tree(struct survey *survey, const char *tree)
{
    __attribute__((cleanup(strings_free))) strings submodules = {0};
    autofree char *entry = path_join(tree, ".git");
    struct stat info;

    int error = lstat(entry, &info) < 0 ? errno : 0;
    if (error && scope_writes(tree))
        path_require_answer(entry, error);
    if (error || !first_time(survey, &survey->trees, tree))
        return;
    if (!S_ISDIR(info.st_mode))
        send_path(entry, GIT_FILE);
    survey->nesting++;
    autofree char *folder = git_follow(tree, info.st_mode);
    if (folder && (S_ISDIR(info.st_mode) || path_is_folder(folder))) {
        autofree char *repository = git_main_folder(folder);
        survey_contents(survey, folder, repository);
        survey_settings(survey, folder, repository ? repository : folder, tree);
    }
    send_path(tree, GIT_TREE);
    if (scope_writes(tree) && !git_list_submodules(tree, &submodules)) {
        die_with_fix(
            error_of("cannot protect the submodules of %s: its .gitmodules is too large", tree),
            "look at the file, and shorten it");
    }
    vec_each (submodule, &submodules) {
        autofree char *path = path_canonical(*submodule);

        if (path_within(path, tree))
            survey_tree(survey, path);
    }
    survey->nesting--;
}

/* A workspace that is no repository may be a folder of them, or lie in one. */
static void survey_neighbours(struct survey *survey, const char *workspace)
{
    autodir DIR *listing = open_listing(workspace);
    size_t entries = 0;

    for (const struct dirent *entry;
         listing && entries++ < MAX_NEIGHBOURS && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(workspace, entry->d_name);
        if (entry->d_type == DT_DIR)
            survey_tree(survey, child);
    }
    for (autofree char *above = xstrdup(workspace); !string_equal(above, "/");) {
        autofree char *below = above;
        above = path_parent(below);
        survey_tree(survey, above);
    }
}

void git_locate_job(struct reader *request, const struct fdpass_fds *fds)
{
    (void)fds;
    scope_take(request);
    autofree char *folder = git_folder_of(scope.workspace);
    autofree char *repository =
        folder && !scope_writes(folder) ? git_vouched_folder(folder, scope.workspace) : NULL;
    reply_add(&git_location_record, &(struct git_location){folder, repository});
}

void git_survey_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct survey survey = {0};

    (void)fds;
    scope_take(request);
    path_remember_folders(true);
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    git_config_load(&survey.general, system && *system == '/' ? system : "/etc/gitconfig", NULL);
    git_config_load_user(&survey.general, NULL);
    git_config_load_environment(&survey.general);
    note_files(&survey.general);
    /* Their absolute paths count even if the workspace holds no repository. */
    note_named(&survey, &survey.general, "/", "/");

    vec_each (project, &scope.items[SCOPE_PROJECT]) {
        survey_tree(&survey, *project);
        if (git_is_folder(*project))
            survey_folder(&survey, *project);
    }
    if (!table_get_string(&survey.trees, scope.workspace))
        survey_neighbours(&survey, scope.workspace);
    git_user_send();
    path_remember_folders(false);
    git_config_free(&survey.general);
    table_free(&survey.trees, NULL);
    table_free(&survey.folders, NULL);
}
