#include "base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/report.h"
#include "base/stall.h"
#include "base/table.h"
#include "base/text.h"

enum {
    MAX_LINKS = 40,
};

bool path_stalls(const char *path)
{
    if (!stall_is_possible() || *path != '/')
        return false;
    autowalk struct path_walk walk = path_walk(path);
    errno = walk.error;
    return walk.error == ETIMEDOUT;
}

char *path_prune_stalled(const char *list)
{
    autofree char *copy = xstrdup(list);
    autotext struct text kept = {0};

    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));)
        if (!path_stalls(folder))
            text_printf(&kept, ":%s", folder);
    /* An empty PATH would stand for the current folder. */
    return xstrdup(kept.length ? kept.data + 1 : "/nonexistent");
}

bool path_exists(const char *path)
{
    struct stat info;

    return !path_stalls(path) && lstat(path, &info) == 0;
}

bool path_is_folder(const char *path)
{
    struct stat info;

    return !path_stalls(path) && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static void replace(char **string, char *replacement)
{
    free(*string);
    *string = replacement;
}

static bool remembering;
static struct table folders;

void path_remember_folders(bool on)
{
    remembering = on;
    table_free(&folders, free);
}

static int look(const char *path, struct stat *info)
{
    const struct stat *known = remembering ? table_get_string(&folders, path) : NULL;

    if (known)
        *info = *known;
    else if (stall_at(path) || lstat(path, info) < 0)
        return -1;
    else if (remembering && S_ISDIR(info->st_mode))
        table_put_string(&folders, path, memcpy(xcalloc(1, sizeof(*info)), info, sizeof(*info)));
    return 0;
}

/* Moves the walk on to `name`. Returns the target if that is a symlink, to be walked next. */
static const char *step(struct path_walk *walk, const char *name, unsigned *links)
{
    char target[PATH_MAX];
    ssize_t length = 0;

    if (string_equal(name, "..")) {
        replace(&walk->path, path_parent(walk->path));
        if (!walk->missing)
            lstat(walk->path, &walk->info);
        return NULL;
    }
    char *next = path_join(walk->path, name);
    if (!walk->missing) {
        if (look(next, &walk->info) < 0 ||
            (S_ISLNK(walk->info.st_mode) && (length = readlink(next, target, PATH_MAX)) <= 0))
            walk->error = errno;
        else if (length > 0 && ++*links > MAX_LINKS)
            walk->error = ELOOP;
        if (walk->error)
            walk->missing = xstrdup(next);
    }
    if (walk->missing) {
        replace(&walk->path, next);
        return NULL;
    }
    char *link = length > 0 ? xstrndup(target, (size_t)length) : NULL;
    vec_push(&walk->steps, (struct path_step){next, link, walk->info});
    if (!link || *link == '/')
        replace(&walk->path, xstrdup(link ? "/" : next));
    return link;
}

struct path_walk path_walk(const char *path)
{
    struct path_walk walk = {.path = xstrdup("/"), .info.st_mode = S_IFDIR};
    autofree char *pending = xstrdup(path);
    unsigned links = 0;

    for (char *rest = pending, *name; (name = strsep(&rest, "/"));) {
        if (!*name || string_equal(name, "."))
            continue;
        const char *target = step(&walk, name, &links);
        if (target) {
            replace(&pending, xasprintf("%s/%s", target, rest ? rest : ""));
            rest = pending;
            walk.info.st_mode = S_IFDIR;
        }
    }
    return walk;
}

void path_walk_free(struct path_walk *walk)
{
    vec_each (item, &walk->steps) {
        free(item->path);
        free(item->target);
    }
    free(walk->steps.items);
    free(walk->path);
    free(walk->missing);
    *walk = (struct path_walk){0};
}

char *path_canonical(const char *path)
{
    autowalk struct path_walk walk = path_walk(path);

    return take_memory(&walk.path);
}

void path_require_answer(const char *path, int error)
{
    if (error && error != ENOENT && error != ENOTDIR && error != EACCES && error != ELOOP &&
        error != ENAMETOOLONG)
        die("cannot look at %s, and so cannot protect it: %s", path, strerror(error));
}
