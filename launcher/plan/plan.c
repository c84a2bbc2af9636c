/* SPDX-License-Identifier: MIT */
#include "plan/plan.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "host/host.h"
#include "policy/secret.h"

struct mount *plan_add(struct plan *plan, enum mount_kind kind, enum mount_purpose purpose,
                       const char *target, const char *source, const char *origin)
{
    struct mount mount = {kind, purpose, xstrdup(target), source ? xstrdup(source) : NULL,
                          .origin = origin};

    if (kind == MOUNT_WRITE)
        host_add_writable(source);
    vec_push(&plan->mounts, mount);
    return &plan->mounts.items[plan->mounts.count - 1];
}

void plan_remove(struct plan *plan, size_t index)
{
    struct mount *mount = &plan->mounts.items[index];

    free(mount->target);
    free(mount->source);
    text_free(&mount->contents);
    memmove(mount, mount + 1, (--plan->mounts.count - index) * sizeof(*mount));
}

/* Of two entries with one target, what the user asked for goes on top. */
static bool goes_under(const struct mount *later, const struct mount *earlier)
{
    return earlier->purpose == FOR_USER && later->purpose != FOR_USER;
}

static const struct mount *covering(const struct plan *plan, const char *path, bool with_config)
{
    static const struct mount home = {.kind = MOUNT_PRIVATE, .purpose = FOR_HOME};
    const struct mount *best = NULL;
    size_t best_length = 0;

    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_PIN || (mount->purpose == FOR_CONFIG && !with_config) ||
            !path_within(path, mount->target))
            continue;
        size_t length = strlen(mount->target);
        if (!best || length > best_length || (length == best_length && !goes_under(mount, best))) {
            best = mount;
            best_length = length;
        }
    }
    /* Whatever is planned first, the home will cover what lies above it. */
    return best_length < strlen(plan->home) && path_within(path, plan->home) ? &home : best;
}

const struct mount *plan_covering(const struct plan *plan, const char *path)
{
    return covering(plan, path, true);
}

static bool is_view(const struct mount *mount)
{
    return mount && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) &&
           string_equal(mount->source, mount->target);
}

bool plan_shows(const struct plan *plan, const char *path)
{
    return is_view(plan_covering(plan, path));
}

static void add_links(struct plan *plan, const struct path_walk *walk, enum mount_purpose purpose)
{
    vec_each (step, &walk->steps) {
        if (!step->target)
            continue;
        const struct mount *cover = plan_covering(plan, step->path);
        bool taken = cover && cover->target && string_equal(cover->target, step->path);
        if (!taken && !is_view(cover) && !(cover && cover->kind == MOUNT_PROC))
            plan_add(plan, MOUNT_LINK, purpose, step->path, step->target, NULL);
    }
}

void plan_show_links(struct plan *plan, const char *path, enum mount_purpose purpose)
{
    autowalk struct path_walk walk = path_walk(path);

    add_links(plan, &walk, purpose);
}

enum plan_access plan_access(const struct mount *cover, enum mount_kind kind,
                             enum mount_purpose purpose)
{
    if (!is_view(cover) || (kind == MOUNT_WRITE && cover->kind == MOUNT_READ))
        return PLAN_WIDENS;
    if (purpose != FOR_USER || kind == MOUNT_WRITE)
        return PLAN_REDUNDANT;
    /* An --ro in another one gets its own entry, since a git folder may yet be mounted between. */
    return cover->kind == MOUNT_WRITE || cover->purpose == FOR_USER ? PLAN_NARROWS : PLAN_REDUNDANT;
}

bool plan_show(struct plan *plan, const char *path, enum mount_kind kind,
               enum mount_purpose purpose, const char *origin)
{
    autowalk struct path_walk walk = path_walk(path);

    if (walk.missing) {
        errno = walk.error;
        return false;
    }
    enum plan_access access = plan_access(plan_covering(plan, walk.path), kind, purpose);
    if (access == PLAN_WIDENS && host_planted_link(&walk)) {
        errno = EXDEV;
        return false;
    }
    add_links(plan, &walk, purpose);
    if (access != PLAN_REDUNDANT)
        plan_add(plan, kind, purpose, walk.path, walk.path, origin);
    return true;
}

static bool is_host_folder(const struct mount *mount)
{
    return is_view(mount) && mount->purpose != FOR_CONFIG;
}

/*
 * Where the host's own folder shows through, there is nothing to put into the private home, and
 * nothing may be created. A path is no longer left out once another entry has taken its place.
 */
static bool is_superseded(const struct plan *plan, const struct mount *mount)
{
    if (mount->purpose == FOR_LEFT_OUT) {
        autofree char *parent = path_parent(mount->target);
        const struct mount *around = plan_covering(plan, parent);
        return plan_covering(plan, mount->target) != mount || !is_view(around) ||
               around->purpose != FOR_SYSTEM;
    }
    if (mount->kind == MOUNT_LINK) {
        autofree char *parent = path_parent(mount->target);
        return is_view(plan_covering(plan, parent));
    }
    return mount->purpose == FOR_CONFIG && !mount->is_cover &&
           path_within(mount->target, plan->home) &&
           is_host_folder(covering(plan, mount->target, false));
}

static void drop_superseded(struct plan *plan)
{
    for (size_t i = plan->mounts.count; i-- > 0;)
        if (is_superseded(plan, &plan->mounts.items[i]))
            plan_remove(plan, i);
}

static bool has_target(const struct plan *plan, const char *path)
{
    vec_each (mount, &plan->mounts)
        if (string_equal(mount->target, path))
            return true;
    return false;
}

/* By renaming a folder above it, the box could put a decoy in an entry's place. */
static void pin_above(struct plan *plan, const char *path)
{
    autofree char *parent = path_parent(path);
    const struct mount *cover = plan_covering(plan, parent);

    if (!cover || (cover->kind != MOUNT_PRIVATE && cover->purpose != FOR_HOME) ||
        has_target(plan, parent))
        return;
    plan_add(plan, MOUNT_PIN, FOR_SYSTEM, parent, NULL, NULL);
    pin_above(plan, parent);
}

static bool comes_before(const struct mount *later, const struct mount *earlier)
{
    int order = strcmp(later->target, earlier->target);

    return order < 0 || (order == 0 && goes_under(later, earlier));
}

void plan_finish(struct plan *plan)
{
    drop_superseded(plan);
    for (size_t i = 0, count = plan->mounts.count; i < count; i++) {
        const struct mount *mount = &plan->mounts.items[i];

        if (mount->kind == MOUNT_WRITE || (mount->purpose == FOR_CONFIG &&
                                           mount->kind != MOUNT_SEED && mount->kind != MOUNT_LINK))
            pin_above(plan, mount->target);
    }
    /* An insertion sort, since it must be stable. A path sorts before those beneath it. */
    for (size_t i = 1; i < plan->mounts.count; i++) {
        struct mount *items = plan->mounts.items;
        struct mount moving = items[i];
        size_t at = i;

        for (; at > 0 && comes_before(&moving, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = moving;
    }
}

static struct variable *find_variable(const struct plan *plan, const char *name)
{
    vec_each (variable, &plan->environment)
        if (string_equal(variable->name, name))
            return variable;
    return NULL;
}

/* What agentjail itself sets is not the caller's, so only its exact name unsets it. */
static bool is_unset(const struct policy *policy, const char *name, const char *origin)
{
    vec_each (glob, &policy->unset_variables) {
        if (!origin || fnmatch(*glob, name, 0) != 0)
            continue;
        const struct secret *secret = secret_find(policy, name);
        if (string_equal(*glob, name) ||
            !(string_equal(origin, "inspection") || (secret && secret->required)))
            return true;
    }
    return false;
}

void plan_set(struct plan *plan, const char *name, const char *value, const char *origin)
{
    struct variable *old = find_variable(plan, name);
    struct variable fresh = {0};

    if (value && plan->policy && is_unset(plan->policy, name, origin))
        return;
    if (value)
        fresh = (struct variable){xstrdup(name), xstrdup(value), origin};
    if (old) {
        free(old->name);
        explicit_bzero(old->value, strlen(old->value)); /* a glob may have passed a secret */
        free(old->value);
        *old = value ? fresh : plan->environment.items[--plan->environment.count];
    } else if (value) {
        vec_push(&plan->environment, fresh);
    }
}

const char *plan_get(const struct plan *plan, const char *name)
{
    const struct variable *variable = find_variable(plan, name);

    return variable ? variable->value : NULL;
}
