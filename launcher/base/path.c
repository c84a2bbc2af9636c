/* SPDX-License-Identifier: MIT */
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

static bool remembering;
static struct table folders; /* a struct stat for each, or `nothing` */
static char nothing;

static void forget(void *known)
{
    if (known != &nothing)
        free(known);
}

void path_remember_folders(bool on)
{
    remembering = on;
    table_free(&folders, forget);
}

/*
 * lstat(), from memory if the path is a folder that was seen before. An absent name is remembered
 * only if the walk goes on `below` it, as many others then will.
 */
static int lstat_remembered(const struct text *path, bool below, struct stat *info)
{
    void *known = remembering ? table_get(&folders, path->data, path->length) : NULL;

    if (known == &nothing) {
        errno = ENOENT;
        return -1;
    }
    if (known) {
        *info = *(const struct stat *)known;
        return 0;
    }
    if (stall_at(path->data))
        return -1;
    int result = lstat(path->data, info);
    if (result == 0 && S_ISDIR(info->st_mode) && remembering)
        known = memcpy(xrealloc(NULL, 1, sizeof(*info)), info, sizeof(*info));
    else if (result < 0 && errno == ENOENT && below && remembering)
        known = &nothing;
    if (known)
        table_put(&folders, path->data, path->length, known);
    if (known == &nothing)
        errno = ENOENT;
    return result;
}

struct walker {
    struct path_walk walk;
    struct text at; /* "" at the root */
    unsigned links;
    bool keeps_steps;
};

static void shorten(struct text *text, size_t length)
{
    text->data[text->length = length] = '\0';
}

static void step_up(struct walker *walker)
{
    const char *slash = strrchr(walker->at.data, '/');

    shorten(&walker->at, slash ? (size_t)(slash - walker->at.data) : 0);
    if (!walker->walk.missing)
        lstat(walker->at.length ? walker->at.data : "/", &walker->walk.info);
}

/* Moves the walk on to `name`. Returns the target if that is a symlink, for the caller to own. */
static char *step(struct walker *walker, const char *name, bool below)
{
    struct path_walk *walk = &walker->walk;
    size_t parent = walker->at.length;
    char target[PATH_MAX];
    ssize_t length = 0;

    text_add_bytes(&walker->at, "/", 1);
    text_add(&walker->at, name);
    if (walk->missing)
        return NULL;
    const char *next = walker->at.data;
    if (lstat_remembered(&walker->at, below, &walk->info) < 0 ||
        (S_ISLNK(walk->info.st_mode) && (length = readlink(next, target, PATH_MAX)) <= 0))
        walk->error = errno;
    else if (length > 0 && ++walker->links > MAX_LINKS)
        walk->error = ELOOP;
    if (walk->error) {
        walk->missing = xstrdup(next);
        return NULL;
    }
    char *link = length > 0 ? xstrndup(target, (size_t)length) : NULL;
    if (walker->keeps_steps)
        vec_push(&walk->steps,
                 (struct path_step){xstrdup(next), link ? xstrdup(link) : NULL, walk->info});
    if (link)
        shorten(&walker->at, *link == '/' ? 0 : parent);
    return link;
}

static struct path_walk resolve(const char *path, bool keeps_steps)
{
    struct walker walker = {.walk.info.st_mode = S_IFDIR, .keeps_steps = keeps_steps};
    autofree char *pending = xstrdup(path);

    text_add(&walker.at, "");
    for (char *rest = pending, *name; (name = strsep(&rest, "/"));) {
        if (!*name || string_equal(name, "."))
            continue;
        if (string_equal(name, "..")) {
            step_up(&walker);
            continue;
        }
        autofree char *target = step(&walker, name, rest != NULL);
        if (target) {
            rest = xasprintf("%s/%s", target, rest ? rest : "");
            free(pending);
            pending = rest;
            walker.walk.info.st_mode = S_IFDIR;
        }
    }
    if (walker.at.length == 0)
        text_add(&walker.at, "/");
    walker.walk.path = text_take(&walker.at);
    return walker.walk;
}

struct path_walk path_walk(const char *path)
{
    return resolve(path, true);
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
    autowalk struct path_walk walk = resolve(path, false);

    return take_memory(&walk.path);
}

void path_require_answer(const char *path, int error)
{
    if (error && error != ENOENT && error != ENOTDIR && error != EACCES && error != ELOOP &&
        error != ENAMETOOLONG)
        die("cannot look at %s, and so cannot protect it: %s", path, strerror(error));
}
