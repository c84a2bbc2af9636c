/* SPDX-License-Identifier: MIT */
#include "base/work_tree.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"

static bool lacks(const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);

    return !path_exists(path) && errno != EACCES;
}

static bool is_work_tree(const char *folder, uid_t owner)
{
    autofree char *git = path_join(folder, ".git");
    struct stat info;

    /* As git does, trust no repository that someone else could have planted above us. */
    if (stat(git, &info) < 0 || (info.st_uid != owner && info.st_uid != getuid()))
        return false;
    /* A box can remove HEAD but not the config, so it cannot send the next one further up. */
    return S_ISREG(info.st_mode) || !lacks(git, "HEAD") || !lacks(git, "config");
}

char *work_tree_around(const char *folder)
{
    autofree char *tree = xstrdup(folder);
    struct stat info;

    if (stat(folder, &info) < 0)
        return NULL;
    for (; *tree; *strrchr(tree, '/') = '\0')
        if (is_work_tree(tree, info.st_uid))
            return take_memory(&tree);
    return xstrdup(folder);
}
