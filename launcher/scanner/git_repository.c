/* SPDX-License-Identifier: MIT */
#include "scanner/git_repository.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/git_load.h"
#include "scanner/scope.h"

enum {
    MAX_POINTER_BYTES = 1 << 20, /* git's own */
    MAX_GITMODULES_BYTES = 1 << 20,
    MAX_SUBMODULES = 4096,
};

/* clang-format off */
const char *const git_watched_names[] = {
    "rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts", "info/attributes",
    "objects/info/alternates", "remotes", "branches",
};
/* clang-format on */

char *git_pointer_text(const char *folder, const char *name, const char *prefix)
{
    autofree char *file = path_join(folder, name);
    autotext struct text contents = {0};

    if (!scope_read(file, MAX_POINTER_BYTES, &contents))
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

char *git_vouched_folder(const char *folder, const char *tree)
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
    git_config_load(&config, shared, NULL);
    git_config_load(&config, own, NULL);
    autofree char *back = git_config_tree(&config, folder);
    return string_equal(back, tree) && git_is_folder(folder) ? xstrdup(folder) : NULL;
}
