/* SPDX-License-Identifier: MIT */
#include "plan/exposure.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/host.h"
#include "host/places.h"

/* Folders in which every program keeps its things. Only what lies deeper belongs to one tool. */
static const char *const shared_folders[] = {
    "~/.config",        "~/.local/share", "~/.local/state",  "~/.cache",
    "$XDG_CONFIG_HOME", "$XDG_DATA_HOME", "$XDG_STATE_HOME", "$XDG_CACHE_HOME",
};

char *exposure_place(const struct plan *plan, const char *folder, const char *path)
{
    autofree char *joined = path_join(folder, path);

    if (!strstr(joined, "/..") && string_equal(places_home(), plan->home))
        return take_memory(&joined);
    char *place = xstrdup("/");
    for (char *rest = joined, *name; (name = strsep(&rest, "/"));) {
        autofree char *previous = place;

        place = string_equal(name, "..") ? path_parent(previous) : path_join(previous, name);
        if (string_equal(place, places_home())) {
            free(place);
            place = xstrdup(plan->home);
        }
    }
    return place;
}

char *exposure_link_place(const struct plan *plan, int dir, const char *folder, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir, name, target, sizeof(target) - 1);

    if (length <= 0)
        return NULL;
    target[length] = '\0';
    return exposure_place(plan, folder, target);
}

/* A canonical path as the policy would have it, if the home is reached by a link. */
static char *respell(const struct plan *plan, const char *path)
{
    return path_within(path, plan->home) ? path_join(places_home(), path_relative(path, plan->home))
                                         : xstrdup(path);
}

bool exposure_is_listed(const struct plan *plan, const char *path, enum path_kind kind)
{
    autofree char *spelled = respell(plan, path);

    vec_each (item, &plan->policy->paths)
        if (item->kind == kind &&
            (path_within(path, item->path) || path_within(spelled, item->path)))
            return true;
    return false;
}

/* Whether `path` is an agent's own folder, which mixes what may enter the box with what may not. */
static bool holds_agent_files(const struct plan *plan, const char *path)
{
    autofree char *spelled = respell(plan, path);

    vec_each (item, &plan->policy->paths)
        if ((item->kind == PATH_CONFIG || item->kind == PATH_COPY || item->kind == PATH_LOGIN) &&
            path_within(item->path, spelled) && !string_equal(item->path, spelled))
            return true;
    return false;
}

/* Whether showing `path` would put the host's files where the box is meant to have its own. */
static bool is_too_wide(const struct plan *plan, const char *path)
{
    const char *own[] = {places_state(), places_config()};

    vec_each (mount, &plan->mounts)
        if (path_within(mount->target, path) &&
            (mount->purpose == FOR_HOME || mount->kind == MOUNT_PRIVATE ||
             mount->kind == MOUNT_PROC || mount->kind == MOUNT_DEV))
            return true;
    for (size_t i = 0; i < ARRAY_LEN(own); i++) {
        autofree char *place = exposure_place(plan, "/", own[i]);
        if (path_within(path, place))
            return true;
    }
    for (size_t i = 0; i < ARRAY_LEN(shared_folders); i++) {
        autofree char *folder = places_expand(shared_folders[i], "/");
        autofree char *place = exposure_place(plan, "/", folder);
        if (path_within(place, path))
            return true;
    }
    return holds_agent_files(plan, path);
}

bool exposure_allows(const struct plan *plan, const struct path_walk *walk)
{
    if (walk->missing || !host_trusts_walk(walk, HOST_CONTAINED, NULL) ||
        !(S_ISDIR(walk->info.st_mode) || S_ISREG(walk->info.st_mode)))
        return false;
    vec_each (step, &walk->steps)
        if (step->target && exposure_is_listed(plan, step->path, PATH_TOOLCHAIN_SECRET))
            return false;
    return !exposure_is_listed(plan, walk->path, PATH_TOOLCHAIN_SECRET) &&
           !is_too_wide(plan, walk->path);
}

/* Whether the box has a folder of its own where the host has one of the walk's links. */
static bool has_displaced_link(const struct plan *plan, const struct path_walk *walk)
{
    vec_each (step, &walk->steps) {
        if (!step->target)
            continue;
        vec_each (mount, &plan->mounts)
            if (mount->kind != MOUNT_LINK && path_within(mount->target, step->path))
                return true;
    }
    return false;
}

bool exposure_show(struct plan *plan, const char *path, const char *place,
                   enum mount_purpose purpose, const char *origin)
{
    autowalk struct path_walk walk = path_walk(path);
    if (!exposure_allows(plan, &walk))
        return false;
    if (string_equal(path, place) && !has_displaced_link(plan, &walk))
        return plan_show(plan, path, MOUNT_READ, purpose, origin);

    const struct mount *covering = plan_covering(plan, place);
    if (!covering || covering->purpose != FOR_HOME || is_too_wide(plan, place))
        return false;
    plan_add(plan, MOUNT_READ, purpose, place, walk.path, origin);
    return true;
}
