/* SPDX-License-Identifier: MIT */
/*
 * The box gets each copy read-only under PLAN_RUN_DIR, and the protection mounts a writable clone
 * of that. So the protection can be mounted again from inside the box's mount namespace.
 */
#include "plan/held_plan.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "plan/held_scope.h"

#define MOUNTED_AT PLAN_RUN_DIR "/held/"

char *held_plan_store(const char *workspace)
{
    return held_scope_path(workspace, held_scope(), HELD_STORE);
}

static struct held_entry *entry_for(struct plan *plan, const char *store,
                                    const struct protection *protection)
{
    vec_each (entry, &plan->held->entries)
        if (string_equal(entry->held.path, protection->source))
            return entry;
    uint64_t key = hash_fnv1a(HASH_START, protection->source, strlen(protection->source));
    struct held_entry entry = {
        .held = {xstrdup(protection->source),
                 xasprintf("%s/paths/%c%016" PRIx64, store, protection->folder ? 'd' : 'f', key),
                 .folder = protection->folder},
    };
    autofree char *source = path_join(entry.held.store, HELD_BOX);
    autofree char *target = xasprintf(MOUNTED_AT "%s", path_name(entry.held.store));

    plan_add(plan, MOUNT_READ, FOR_HELD, target, source, NULL);
    vec_push(&plan->held->entries, entry);
    return &plan->held->entries.items[plan->held->entries.count - 1];
}

static void leave_out(struct held_entry *entry, const char *name, bool needs_point,
                      enum mount_point_kind kind)
{
    char *path = path_join(entry->held.path, name);

    vec_push(&entry->held.marks, (struct mark){MARK_PROTECTED, path});
    if (needs_point)
        vec_push(&entry->points, (struct mount_point){path, kind});
}

/* An empty folder keeps a missing file out of packages, but an agent may need to read a file. */
static enum mount_point_kind point_for(const struct protection *inner)
{
    bool file = !inner->absent || inner->expected || inner->stub == STUB_FILE;

    return file && !inner->folder ? POINT_FILE : POINT_FOLDER;
}

static void add_inner(struct plan *plan, const char *store, struct protection *inner,
                      protection_list *aliases)
{
    autofree char *parent = path_parent(inner->path);
    const struct protection *holder = protect_covering(plan, parent);
    const char *name = path_relative(inner->path, holder->path);
    struct held_entry *entry = entry_for(plan, store, holder);

    if (inner->kind != PROTECT_PIN)
        leave_out(entry, name, !inner->absent || inner->stub, point_for(inner));
    /* Another box may have a copy of what this one hides or masks. */
    if (inner->kind == PROTECT_HIDE || inner->mask)
        vec_push(aliases,
                 (struct protection){.kind = PROTECT_HIDE, .path = path_join(holder->copy, name)});
}

/* Only a hole, and the folders on the way to it, need a stub on the host. */
static bool leads_to_hole(const protection_list *list, const struct protection *inner)
{
    vec_each (hole, list)
        if (hole->kind == PROTECT_RW_HOLE && hole->stub && path_within(hole->path, inner->path))
            return true;
    return false;
}

static bool is_in_git_folder(const struct protection *protection)
{
    return strstr(protection->path, ".git/") != NULL;
}

void held_plan(struct plan *plan)
{
    protection_list *list = &plan->protections->list;
    protection_list aliases = {0};
    autofree char *store = NULL;

    plan->held = xcalloc(1, sizeof(*plan->held));
    if (!*plan->run_id)
        return;
    store = held_plan_store(plan->policy->workspace);
    vec_each (protection, list) {
        if (protection->in_held) {
            add_inner(plan, store, protection, &aliases);
            if (!leads_to_hole(list, protection))
                protection->stub = STUB_NONE;
        }
        if (protection->kind != PROTECT_HELD)
            continue;
        struct held_entry *entry = entry_for(plan, store, protection);
        protection->copy = xasprintf(MOUNTED_AT "%s/%s", path_name(entry->held.store),
                                     path_name(entry->held.path));
        if (protection->folder && !is_in_git_folder(protection))
            leave_out(entry, HELD_KEEPER, true, POINT_FOLDER);
    }
    if (plan->held->entries.count > 0)
        vec_push(&plan->excludes, xstrdup(HELD_KEEPER "/"));
    vec_each (alias, &aliases)
        vec_push(list, *alias);
    release_memory(&aliases.items);
    protection_sort(list);
}

void held_plan_give_up(const struct plan *plan, const struct held_path *held)
{
    autofree char *target = xasprintf(MOUNTED_AT "%s", path_name(held->store));

    vec_each (protection, &plan->protections->list)
        if (protection->copy && path_within(protection->copy, target))
            release_memory(&protection->copy);
    vec_each (mount, &plan->mounts)
        if (string_equal(mount->target, target))
            mount->kind = MOUNT_EMPTY;
}
