/*
 * Lists the files that decide what git runs. Unlike git_plan_repository(), it follows every pointer
 * and include, whoever wrote it and whatever its condition: a protection can only take access away.
 */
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
#include "formats/git/git_config.h"
#include "host/host.h"
#include "plan/protect_plan.h"
#include "scanner/git.h"
#include "scanner/git_script.h"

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
/* In a git folder: commands and merge programs to resume with, filters to apply, other repositories to use. */
static const char *const watched_names[] = {
    "rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts", "info/attributes",
    "objects/info/alternates", "remotes", "branches",
};
/* clang-format on */

struct survey {
    const struct plan *plan;
    void (*visit)(const char *path, enum git_role role, void *context);
    void *context;
    struct git_config general; /* the system's and the user's */
    struct table trees;
    struct table folders;
    size_t places;
    unsigned nesting;
};

static void survey_tree(struct survey *survey, const char *tree);
static void survey_folder(struct survey *survey, const char *folder);

static void note(struct survey *survey, const char *folder, const char *name, enum git_role role)
{
    autofree char *path = path_join(folder, name);

    survey->visit(path, role, survey->context);
}

static void count(struct survey *survey, const char *path)
{
    protect_require_time(path);
    if (++survey->places <= MAX_PLACES && survey->nesting <= MAX_NESTING)
        return;
    autofree char *escaped = string_escaped(path);
    die_with_fix(error_of("cannot protect git's files: there are more than %d git folders and work "
                          "trees, or they nest more than %d deep, at %s",
                          MAX_PLACES, MAX_NESTING, escaped),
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

    if (listing || !host_box_writes(path))
        return listing;
    protect_require_answer(path, error);
    if (error != EACCES || lstat(path, &info) < 0 || info.st_uid != geteuid())
        return NULL;
    autofree char *escaped = string_escaped(path);
    die_with_fix(error_of("cannot protect git's files in %s: it cannot be listed", escaped),
                 "chmod u+rx it");
}

static void check_size(const struct git_config *config)
{
    if (!config->overgrown)
        return;
    autofree char *escaped = string_escaped(config->files.items[0]);
    die_with_fix(
        error_of("cannot protect what %s includes: it is too large, or includes too many files",
                 escaped),
        "look at the file, and shorten it");
}

static void note_hooks(struct survey *survey, const char *value, const char *base)
{
    autofree char *named = git_config_path(value, base);
    autofree char *hooks = named ? path_canonical(named) : NULL;
    bool optional = string_after(value, GIT_OPTIONAL);

    if (!named)
        return;
    /* A stand-in for an optional folder would turn off the hooks that git uses without it. */
    survey->visit(named, optional ? GIT_FILE : GIT_HOOKS, survey->context);
    if (optional) /* as git before 2.52 reads it */
        note(survey, base, value, GIT_FILE);
    if (path_within(survey->plan->policy->workspace, hooks))
        for (size_t i = 0; i < ARRAY_LEN(hook_names); i++)
            note(survey, hooks, hook_names[i], GIT_FILE);
}

/* A mere argument may be source code, and a package manager must be able to replace its files. */
static void note_script(const char *path, bool runs, void *context)
{
    struct survey *survey = context;
    struct stat info;

    protect_require_time(path);
    if (stat(path, &info) < 0 ? runs : S_ISREG(info.st_mode))
        survey->visit(path, runs && !strstr(path, "/node_modules/") ? GIT_FILE : GIT_WATCHED,
                      survey->context);
}

/* A push runs the hooks of a local remote, and scheduled maintenance obeys a repository's config.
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

        if (!host_box_writes(path))
            continue;
        survey_tree(survey, path);
        if (git_is_folder(path))
            survey_folder(survey, path);
        else if (!path_exists(path))
            survey->visit(path, GIT_MODULES, survey->context);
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
        protect_require_time(base);
        git_script_list(setting, base, note_script, survey);
        if (string_equal(key, "core.hookspath")) {
            autofree char *pushed = git_config_path(value, folder);

            note_hooks(survey, value, base);
            if (pushed && !string_equal(pushed, folder) && !strstr(value, ".."))
                survey->visit(pushed, GIT_FILE, survey->context);
        } else if (string_equal(key, "init.templatedir")) {
            note_hooks(survey, value, base);
        } else if (fnmatch("remote.*url", key, 0) == 0 ||
                   (string_equal(key, "maintenance.repo") && string_equal(base, "/")) ||
                   fnmatch("submodule.*.gitdir", key, 0) == 0) {
            note_repository(survey, value, base);
        }
    }
}

static void note_files(struct survey *survey, const struct git_config *config)
{
    check_size(config);
    vec_each (file, &config->files)
        survey->visit(*file, strstr(*file, GIT_OPTIONAL) ? GIT_UNUSED_CONFIG : GIT_CONFIG,
                      survey->context);
}

/* Notes the settings and hooks that apply to the git folder `folder`, with `tree` if it has one. */
static void survey_settings(struct survey *survey, const char *folder, const char *repository,
                            const char *tree)
{
    autoconfig struct git_config config = {0};
    autofree char *shared = path_join(repository, "config");
    autofree char *own = path_join(folder, "config.worktree");

    git_config_load(&config, shared, NULL, NULL);
    if (git_config_enabled(&config, "extensions.worktreeconfig"))
        git_config_load(&config, own, NULL, NULL);
    else
        survey->visit(own, GIT_UNUSED_CONFIG, survey->context);
    note_files(survey, &config);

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
    autofree char *path = path_join(repository, "worktrees");
    autodir DIR *listing = open_listing(path);

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(path, entry->d_name);

        count(survey, child);
        if (entry->d_type == DT_DIR)
            survey_folder(survey, child);
    }
}

/* Notes the work tree that the git folder `folder` was linked to. */
static void survey_linked_tree(struct survey *survey, const char *folder)
{
    const struct plan *plan = survey->plan;
    autofree char *entry = git_read_pointer(folder, "gitdir", "");

    if (!entry)
        return;
    autofree char *tree = path_parent(entry);
    if (host_box_writes(tree)) {
        const struct mount *view = plan_covering(plan, tree);
        if (view && view->purpose == FOR_WORKSPACE && !path_within(tree, plan->policy->workspace))
            survey->visit(tree, GIT_OTHER_TREE, survey->context);
        survey_tree(survey, tree);
    } else if (host_box_writes(folder)) {
        autofree char *back = git_folder_of(tree);
        if (!back || !string_equal(back, folder))
            return;
        note(survey, tree, ".git", GIT_UNSEEN_TREE);
        survey->visit(tree, GIT_TREE, survey->context);
    }
}

/* Notes what a git folder holds, but for its settings; true if this is the first time. */
static bool survey_contents(struct survey *survey, const char *folder, const char *repository)
{
    if (!first_time(survey, &survey->folders, folder))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(watched_names); i++)
        note(survey, folder, watched_names[i], GIT_WATCHED);
    if (repository) {
        note(survey, folder, "commondir", GIT_FILE);
        note(survey, folder, "gitdir", GIT_FILE);
        survey_folder(survey, repository);
        survey_linked_tree(survey, folder);
    } else {
        note(survey, folder, "commondir", GIT_REDIRECT);
        note(survey, folder, "hooks", GIT_HOOKS);
        survey_worktrees(survey, folder);
    }
    autofree char *modules = path_join(folder, "modules");
    survey->visit(modules, GIT_MODULES, survey->context);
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
    if (error && host_box_writes(tree))
        protect_require_answer(entry, error);
    if (error || !first_time(survey, &survey->trees, tree))
        return;
    if (!S_ISDIR(info.st_mode))
        survey->visit(entry, GIT_FILE, survey->context);
    survey->nesting++;
    autofree char *folder = git_follow(tree, info.st_mode);
    if (folder && (S_ISDIR(info.st_mode) || path_is_folder(folder))) {
        autofree char *repository = git_main_folder(folder);
        survey_contents(survey, folder, repository);
        survey_settings(survey, folder, repository ? repository : folder, tree);
    }
    survey->visit(tree, GIT_TREE, survey->context);
    if (host_box_writes(tree) && !git_list_submodules(tree, &submodules)) {
        autofree char *escaped = string_escaped(tree);
        die_with_fix(
            error_of("cannot protect the submodules of %s: its .gitmodules is too large", escaped),
            "look at the file, and shorten it");
    }
    vec_each (submodule, &submodules) {
        autofree char *path = path_canonical(*submodule);

        protect_require_time(path);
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

void git_survey(const struct plan *plan,
                void (*visit)(const char *path, enum git_role role, void *context), void *context)
{
    struct survey survey = {.plan = plan, .visit = visit, .context = context};
    const char *system = getenv("GIT_CONFIG_SYSTEM");

    git_config_load(&survey.general, system && *system == '/' ? system : "/etc/gitconfig", NULL,
                    NULL);
    git_config_load_user(&survey.general, NULL, NULL);
    git_config_load_environment(&survey.general);
    note_files(&survey, &survey.general);
    /* Their absolute paths count even if the workspace holds no repository. */
    note_named(&survey, &survey.general, "/", "/");

    vec_each (view, &plan->mounts) {
        if (view->kind != MOUNT_WRITE ||
            (view->purpose != FOR_WORKSPACE && view->purpose != FOR_USER))
            continue;
        survey_tree(&survey, view->source);
        if (git_is_folder(view->source))
            survey_folder(&survey, view->source);
    }
    if (!table_get_string(&survey.trees, plan->policy->workspace))
        survey_neighbours(&survey, plan->policy->workspace);
    git_config_free(&survey.general);
    table_free(&survey.trees, NULL);
    table_free(&survey.folders, NULL);
}
