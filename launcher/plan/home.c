/* SPDX-License-Identifier: MIT */
/*
 * Configuration is mounted on a place in the private home, not on the real file. So when the host
 * saves that file by rename, the mount stays, and the box goes on reading the old contents.
 */
#include "plan/home.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/exposure.h"
#include "policy/agent.h"

enum {
    MAX_ENTRIES = 512, /* looked at in one configuration folder */
};

bool home_is_json(const char *path)
{
    return string_ends_with(path, ".json") || string_ends_with(path, ".jsonc");
}

bool home_is_private(const struct plan *plan, const char *place)
{
    const struct mount *covering = plan_covering(plan, place);

    return covering && covering->purpose == FOR_HOME;
}

bool home_is_hidden(const struct plan *plan, const char *place, const char *real)
{
    autofree char *file = plan->hidden.count ? path_canonical(real) : NULL;

    vec_each (hidden, &plan->hidden)
        if (path_within(file, hidden->path) || path_within(real, hidden->line->path))
            return true;
    return exposure_is_listed(plan, place, PATH_HIDE);
}

/* How a policy's path enters the home. --unprotect turns configuration into the box's own copy. */
static enum path_kind treatment(const struct plan *plan, const struct policy_path *item)
{
    bool unprotected = item->kind == PATH_CONFIG && !item->folder &&
                       exposure_is_listed(plan, item->path, PATH_UNPROTECT);

    return unprotected ? PATH_COPY : item->kind;
}

bool home_is_copied(const struct plan *plan, const char *place)
{
    vec_each (item, &plan->policy->paths) {
        enum path_kind kind = treatment(plan, item);
        autofree char *copy =
            kind == PATH_COPY || kind == PATH_LOGIN ? exposure_place(plan, "/", item->path) : NULL;

        if (string_equal(copy, place))
            return true;
    }
    return false;
}

static void add_stub(struct plan *plan, const char *place, const struct policy_path *item)
{
    struct mount *mount = plan_add(plan, item->folder ? MOUNT_EMPTY : MOUNT_TEXT, FOR_CONFIG, place,
                                   NULL, item->origin);

    if (!item->folder)
        text_add(&mount->contents, home_is_json(place) ? "{}\n" : "");
}

/* Whether the policy names a file in `item`'s folder that the host's folder, `real`, lacks. */
static bool lacks_entry(const struct plan *plan, const struct policy_path *item, const char *real)
{
    vec_each (other, &plan->policy->paths) {
        if (other == item || other->kind != PATH_CONFIG || !path_within(other->path, item->path))
            continue;
        autofree char *path = path_join(real, path_relative(other->path, item->path));
        if (!path_exists(path))
            return true;
    }
    return false;
}

static void add_config(struct plan *plan, const char *place, const char *real,
                       const struct policy_path *item);

static void add_entries(struct plan *plan, const char *folder, const char *real,
                        const struct policy_path *item, const char *pattern)
{
    autodir DIR *listing = host_list(real, HOST_CONTAINED);
    unsigned count = 0;

    for (struct dirent *entry;
         listing && count++ < MAX_ENTRIES && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(folder, entry->d_name);
        autofree char *real_child = path_join(real, entry->d_name);
        struct policy_path inner = {.path = child, .origin = item->origin};

        if (!pattern || fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0)
            add_config(plan, child, real_child, &inner);
    }
}

static void add_config(struct plan *plan, const char *place, const char *real,
                       const struct policy_path *item)
{
    const struct mount *covering = plan_covering(plan, place);
    bool in_home = path_within(place, plan->home);
    bool in_stub = covering && covering->purpose == FOR_CONFIG && covering->kind == MOUNT_EMPTY &&
                   !string_equal(covering->target, place);

    if (in_home && !home_is_private(plan, place) && !in_stub)
        return;

    autowalk struct path_walk walk = path_walk(real);
    bool usable = !walk.missing && !host_planted_link(&walk) &&
                  !home_is_hidden(plan, place, real) &&
                  (S_ISREG(walk.info.st_mode) || S_ISDIR(walk.info.st_mode)) &&
                  !path_within(plan->home, walk.path);

    if (!walk.missing && host_planted_link(&walk))
        host_report_skipped(real, HOST_TRUSTED);
    if (!in_home) {
        if (usable)
            plan_show(plan, place, MOUNT_READ, FOR_CONFIG, item->origin);
    } else if (!usable) {
        add_stub(plan, place, item);
    } else if (item->folder && S_ISDIR(walk.info.st_mode) && lacks_entry(plan, item, walk.path)) {
        /* No stub may be created in the real folder, so each entry is mounted separately. */
        add_stub(plan, place, item);
        add_entries(plan, place, walk.path, item, NULL);
    } else {
        plan_add(plan, MOUNT_READ, FOR_CONFIG, place, walk.path, item->origin);
    }
}

/*
 * Bind-mounts the targets of the symlinks in a configuration folder. The user made the links at its
 * top. Its subfolders hold what others wrote, so there only a dotfile manager's links are followed:
 * those that lead to a file of the same name.
 */
static void follow_links(struct plan *plan, const struct mount *folder, bool top, unsigned *budget)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder->source);

    for (struct dirent *entry; listing && *budget > 0 && (entry = file_next_entry(listing));) {
        const char *name = entry->d_name;

        --*budget;
        if (entry->d_type == DT_DIR && top) {
            autofree char *source = path_join(folder->source, name);
            autofree char *target = path_join(folder->target, name);
            struct mount inner = {.source = source, .target = target, .origin = folder->origin};
            follow_links(plan, &inner, false, budget);
        } else if (entry->d_type == DT_LNK) {
            autofree char *path = exposure_link_place(plan, dirfd(listing), folder->source, name);
            autofree char *place = exposure_link_place(plan, dirfd(listing), folder->target, name);
            autofree char *link = path_join(folder->source, name);

            if (!path || !place ||
                !(top || (string_equal(path_name(path), name) && !path_is_folder(path))))
                continue;
            if (host_trusts(folder->source, HOST_TRUSTED, NULL))
                exposure_show(plan, path, place, FOR_CONFIG, folder->origin);
            else if (!plan_covering(plan, place) || home_is_private(plan, place))
                host_report_skipped(link, HOST_TRUSTED);
        }
    }
}

static void add_path(struct plan *plan, const struct policy_path *item)
{
    autofree char *place = exposure_place(plan, "/", item->path);
    autofree char *real = policy_real_path(plan->policy, item->path);
    enum path_kind kind = treatment(plan, item);

    if (string_equal(place, plan->home) || (kind != PATH_CONFIG && !path_within(place, plan->home)))
        die_with_fix(error_of("%s: %s is not inside the home", item->origin, item->path),
                     "use --ro or --rw for it");
    if (kind == PATH_CONFIG && strchr(path_name(place), '*')) {
        autofree char *folder = path_parent(place);
        autofree char *real_folder = path_parent(real);

        add_entries(plan, folder, real_folder, item, path_name(place));
    } else if (kind == PATH_CONFIG ||
               (plan->policy->home == HOME_KEEP && home_is_hidden(plan, place, real))) {
        /* A kept home may hold a copy from before a file was hidden, so that is covered too. */
        add_config(plan, place, real, item);
    }
}

char *home_kept_path(const struct policy *policy)
{
    autofree char *state = places_workspace_state(policy->workspace);
    autofree char *homes = path_join(state, HOME_KEPT_FOLDER);
    autofree char *canonical = host_state_path(homes);

    return path_join(canonical, policy->profile ? policy->profile : "none");
}

void home_plan(struct plan *plan)
{
    bool keep = plan->policy->home == HOME_KEEP;
    autofree char *kept = keep ? home_kept_path(plan->policy) : NULL;
    size_t first = plan->mounts.count;

    plan_add(plan, keep ? MOUNT_WRITE : MOUNT_PRIVATE, FOR_HOME, plan->home, kept, NULL);
    vec_each (item, &plan->policy->paths)
        if (item->kind == PATH_CONFIG || item->kind == PATH_COPY || item->kind == PATH_LOGIN)
            add_path(plan, item);
    for (size_t i = first, end = plan->mounts.count; i < end; i++) {
        struct mount mount = plan->mounts.items[i];
        unsigned budget = MAX_ENTRIES;

        if (mount.kind == MOUNT_READ)
            follow_links(plan, &mount, true, &budget);
    }
}

home_copies home_list_copies(const struct plan *plan, enum path_kind kind)
{
    home_copies copies = {0};

    vec_each (item, &plan->policy->paths) {
        if (treatment(plan, item) != kind)
            continue;
        autofree char *place = exposure_place(plan, "/", item->path);
        autofree char *real = policy_real_path(plan->policy, item->path);
        autowalk struct path_walk walk = path_walk(real);

        if (!home_is_private(plan, place) || home_is_hidden(plan, place, real))
            continue;
        if (host_planted_link(&walk))
            host_report_skipped(real, HOST_TRUSTED);
        else
            vec_push(&copies, (struct home_copy){take_memory(&walk.path),
                                                 xstrdup(path_relative(place, plan->home))});
    }
    return copies;
}

void home_free_copies(home_copies *copies)
{
    vec_each (copy, copies) {
        free(copy->real);
        free(copy->file);
    }
    release_memory(&copies->items);
    copies->count = 0;
}
