/* Finds a work tree's git folders. An earlier box may have written any pointer on the way. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "formats/git/git_config.h"
#include "host/host.h"
#include "scanner/git.h"

enum {
    MAX_POINTER_BYTES = 1 << 20, /* git's own */
    MAX_GITMODULES_BYTES = 1 << 20,
    MAX_SUBMODULES = 4096,
};

char *git_pointer_text(const char *folder, const char *name, const char *prefix)
{
    autofree char *file = path_join(folder, name);
    autotext struct text contents = {0};

    if (!host_read(file, HOST_ANY, MAX_POINTER_BYTES, &contents))
        return NULL;
    while (contents.length > 0 && strchr("\r\n", contents.data[contents.length - 1]))
        contents.data[--contents.length] = '\0';
    const char *named = string_after(contents.data, prefix);
    if (!named || !*named || strlen(named) >= PATH_MAX)
        return NULL;
    return path_join(folder, named);
}

char *git_read_pointer(const char *folder, const char *name, const char *prefix)
{
    autofree char *path = git_pointer_text(folder, name, prefix);

    return path ? path_canonical(path) : NULL;
}

char *git_follow(const char *tree, mode_t type)
{
    autofree char *entry = path_join(tree, ".git");

    if (S_ISDIR(type))
        return take_memory(&entry);
    if (S_ISLNK(type) && path_is_folder(entry))
        return path_canonical(entry);
    return git_read_pointer(tree, ".git", "gitdir: ");
}

char *git_folder_of(const char *tree)
{
    autofree char *entry = path_join(tree, ".git");
    struct stat info;

    return lstat(entry, &info) < 0 ? NULL : git_follow(tree, info.st_mode);
}

static bool holds(const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);

    return path_exists(path);
}

bool git_is_folder(const char *folder)
{
    return holds(folder, "HEAD") &&
           ((holds(folder, "objects") && holds(folder, "refs")) || holds(folder, "commondir"));
}

char *git_main_folder(const char *folder)
{
    autofree char *parent = path_parent(folder);
    autofree char *repository = path_parent(parent);

    return string_equal(path_name(parent), "worktrees") && git_is_folder(repository)
               ? take_memory(&repository)
               : NULL;
}

bool git_list_submodules(const char *tree, strings *trees)
{
    autofree char *file = path_join(tree, ".gitmodules");
    autoconfig struct git_config config = {0};
    autotext struct text contents = {0};
    size_t count = 0;

    if (!file_read_exact(AT_FDCWD, file, MAX_GITMODULES_BYTES, &contents))
        return errno != EFBIG;
    git_config_parse(contents.data, contents.length, &config);
    vec_each (setting, &config.settings) {
        if (!setting->value || !string_ends_with(setting->key, ".path"))
            continue;
        if (++count > MAX_SUBMODULES || strlen(setting->value) >= PATH_MAX)
            return false;
        vec_push(trees, path_join(tree, setting->value));
    }
    return !config.overgrown;
}

/* The folder to show for the git folder `folder`, if that says it belongs to `tree`; or NULL. */
static char *vouched_for(const char *folder, const char *tree)
{
    autofree char *repository = git_main_folder(folder);

    if (repository) {
        autofree char *back = git_read_pointer(folder, "gitdir", "");
        autofree char *entry = path_join(tree, ".git");
        return string_equal(back, entry) ? take_memory(&repository) : NULL;
    }
    autoconfig struct git_config config = {0};
    autofree char *shared = path_join(folder, "config");
    autofree char *own = path_join(folder, "config.worktree");
    git_config_load(&config, shared, NULL, NULL);
    git_config_load(&config, own, NULL, NULL);
    autofree char *back = git_config_tree(&config, folder);
    return string_equal(back, tree) && git_is_folder(folder) ? xstrdup(folder) : NULL;
}

void git_plan_repository(struct plan *plan)
{
    const char *workspace = plan->policy->workspace;
    autofree char *folder = git_folder_of(workspace);

    if (!folder || host_box_writes(folder))
        return;
    autofree char *shown = vouched_for(folder, workspace);
    if (shown && !path_within(plan->home, shown)) {
        /* The user's own --ro stands. */
        const struct mount *view = plan_covering(plan, shown);
        if (!view || view->purpose != FOR_USER || !string_equal(view->target, shown))
            plan_show(plan, shown, MOUNT_WRITE, FOR_WORKSPACE, NULL);
    } else if (!plan_shows(plan, folder)) {
        autofree char *escaped = string_escaped(folder);
        report_with_fix(
            error_of("git will not work in the box: .git leads to %s, which does not point back",
                     escaped),
            "if that is this project's repository, run `git worktree repair`, or show it with "
            "--rw");
    }
}
