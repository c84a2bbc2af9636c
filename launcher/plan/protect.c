/* SPDX-License-Identifier: MIT */
#include "plan/protect.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

static struct protection *find(const struct protect_set *set, const char *path, size_t length)
{
    size_t position = (size_t)table_get(&set->positions, path, length);

    return position ? &set->plan->protections->list.items[position - 1] : NULL;
}

/* The length of the folder above the first `length` bytes of `path`; 0 for the root. */
static size_t parent_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);

    return slash ? (size_t)(slash - path) : 0;
}

/* The machine's own hold line lifts nothing, so that a user can still protect more. */
static bool hold_wins(const struct protection *held, const struct protection *read_only)
{
    return held->rank > read_only->rank && held->rank != RANK_LOCKED && !read_only->own &&
           !read_only->git_config;
}

/* Which of two protections of one path stays. */
static bool replaces(const struct protection *model, const struct protection *known)
{
    if (model->kind == PROTECT_HELD && known->kind == PROTECT_READ_ONLY)
        return hold_wins(model, known);
    if (model->kind == PROTECT_READ_ONLY && known->kind == PROTECT_HELD)
        return !hold_wins(known, model);
    return model->kind > known->kind || (model->kind == known->kind && model->rank > known->rank);
}

static void merge(struct protect_set *set, struct protection model)
{
    struct protections *protections = set->plan->protections;
    struct protection *known = find(set, model.path, strlen(model.path));

    if (!known) {
        model.path = xstrdup(model.path);
        model.source = model.source ? xstrdup(model.source) : NULL;
        vec_push(&protections->list, model);
        table_put_string(&set->positions, model.path, (void *)protections->list.count);
        return;
    }
    bool locked = known->rank == RANK_LOCKED || model.rank == RANK_LOCKED;
    if (replaces(&model, known)) {
        known->kind = model.kind;
        known->origin = model.origin;
        known->from_git = model.from_git;
        known->rank = model.rank;
    }
    if (locked)
        known->rank = RANK_LOCKED;
    known->folder |= model.folder;
    if (model.stub > known->stub)
        known->stub = model.stub;
    known->git_config |= model.git_config;
    known->expected |= model.expected;
    known->own |= model.own;
    known->mask = known->mask ?: model.mask;
    known->mask_is_writable |= model.mask_is_writable;
}

static void pin_above(struct protect_set *set, const struct protection *below,
                      const struct mount *mount)
{
    autofree char *path = path_parent(below->path);
    autofree char *source = path_parent(below->source);

    if (!path_within(path, mount->target) || string_equal(path, mount->target))
        return;
    struct protection pin = {
        .kind = PROTECT_PIN,
        .path = path,
        .source = source,
        .folder = true,
        .stub = below->stub ? STUB_FOLDER : STUB_NONE,
        .absent = below->absent && !path_exists(source),
    };
    merge(set, pin);
    pin_above(set, &pin, mount);
}

void protect_set_put(struct protect_set *set, struct protection model, const struct mount *mount)
{
    merge(set, model);
    if (mount)
        pin_above(set, &model, mount);
}

bool protect_set_covers(const struct protect_set *set, const char *path)
{
    for (size_t length = strlen(path); length > 0; length = parent_length(path, length)) {
        const struct protection *protection = find(set, path, length);
        if (protection &&
            (protection->kind == PROTECT_READ_ONLY || protection->kind == PROTECT_HELD))
            return true;
    }
    return false;
}

enum protect_target protect_target_of(const struct path_walk *walk)
{
    if (!walk->missing)
        return S_ISDIR(walk->info.st_mode) ? TARGET_FOLDER : TARGET_FILE;
    switch (walk->error) {
    case ENOENT:
        return string_equal(walk->missing, walk->path) ? TARGET_ABSENT : TARGET_ABSENT_PARENT;
    case ENOTDIR:
        return TARGET_BEHIND_FILE;
    case EACCES:
        return TARGET_BEHIND_CLOSED;
    default:
        return TARGET_UNREACHABLE;
    }
}

enum stub protect_stub_for(enum protect_target target, enum stub wanted)
{
    switch (target) {
    case TARGET_FILE:
    case TARGET_ABSENT:
        return wanted;
    case TARGET_FOLDER:
        return wanted == STUB_NONE ? STUB_NONE : STUB_FOLDER;
    case TARGET_ABSENT_PARENT:
        /* git takes a folder that holds only a socket for empty, and `git clean` fails on it. */
        return wanted == STUB_SOCKET ? STUB_FOLDER : wanted;
    default:
        return STUB_NONE;
    }
}

enum protect_reach protect_reach_of(const struct protection *model, const struct mount *mount)
{
    /* A read-only mount needs no protection, but may hold something to hide. */
    bool exposes = mount->kind == MOUNT_WRITE ||
                   (mount->kind == MOUNT_READ && (model->kind == PROTECT_HIDE || model->mask));

    if (!exposes || mount->purpose == FOR_HOME)
        return REACH_NONE;
    if (path_within(model->source, mount->source))
        return REACH_INSIDE;
    if (!path_within(mount->source, model->source) || model->kind == PROTECT_RW_HOLE)
        return REACH_NONE;
    /* The box is meant to see what agentjail itself mounts from its own folders. */
    if (model->own && mount->purpose != FOR_USER && mount->purpose != FOR_WORKSPACE)
        return REACH_NONE;
    return REACH_WHOLE;
}

void protect_set_add(struct protect_set *set, struct protection model)
{
    vec_each (mount, &set->plan->mounts) {
        enum protect_reach reach = protect_reach_of(&model, mount);

        if (reach == REACH_NONE)
            continue;
        bool inside = reach == REACH_INSIDE;
        bool writable = mount->kind == MOUNT_WRITE;
        autofree char *path =
            path_join(mount->target, inside ? path_relative(model.source, mount->source) : ".");
        /* What would enter the private home gives way where the host's own folder is mounted. */
        const struct mount *cover = plan_covering(set->plan, path);
        if (cover != mount && (cover->purpose != FOR_CONFIG || mount->purpose == FOR_SYSTEM))
            continue;
        struct protection protection = model;
        protection.path = path;
        protection.source = inside ? model.source : mount->source;
        if (!inside)
            protection.folder = path_is_folder(mount->source);
        protection.mask_is_writable &= writable;
        if (!inside || !writable)
            protection.stub = STUB_NONE;
        protect_set_put(set, protection, writable && model.kind != PROTECT_RW_HOLE ? mount : NULL);
    }
}

/* Whether `inner` changes what `outer`, the protection in force above it, does to its path. */
static bool overrides(const struct protection *inner, const struct protection *outer)
{
    if (outer->kind == PROTECT_HIDE || inner->kind == outer->kind)
        return false;
    if (inner->kind == PROTECT_PIN)
        return outer->kind != PROTECT_READ_ONLY;
    if (inner->kind == PROTECT_RW_HOLE)
        return inner->rank > outer->rank;
    return replaces(inner, outer);
}

/* Whether a protection adds anything to those above it. It also sets `in_held`. */
static bool is_needed(const struct protect_set *set, struct protection *protection)
{
    struct protection cover = {.kind = PROTECT_RW_HOLE, .rank = RANK_DEFAULT};

    for (const char *at = protection->path; (at = strchr(at + 1, '/'));) {
        const struct protection *above =
            find(set, protection->path, (size_t)(at - protection->path));
        if (!above || above->kind == PROTECT_PIN)
            continue;
        if (overrides(above, &cover))
            cover = *above;
        else if (above->kind == cover.kind && above->rank > cover.rank)
            cover.rank = above->rank;
    }
    protection->in_held = cover.kind == PROTECT_HELD;
    return overrides(protection, &cover) || (protection->mask && cover.kind != PROTECT_HIDE) ||
           (protection->kind == PROTECT_READ_ONLY && cover.kind == PROTECT_READ_ONLY &&
            protection->expected && protection->stub);
}

/* In a held folder, only what leads to another protection is pinned. */
static void drop_idle_pins(const struct protect_set *set, bool *needed)
{
    const protection_list *list = &set->plan->protections->list;

    vec_each (pin, list)
        needed[pin - list->items] &= pin->kind != PROTECT_PIN || !pin->in_held;
    vec_each (inner, list) {
        if (!inner->in_held || inner->kind == PROTECT_PIN || !needed[inner - list->items])
            continue;
        for (size_t length = strlen(inner->path); (length = parent_length(inner->path, length));) {
            const struct protection *pin = find(set, inner->path, length);
            if (pin && pin->kind == PROTECT_PIN && pin->in_held)
                needed[pin - list->items] = true;
        }
    }
}

/* `git clean` and `git stash -u` fail on an untracked path that they cannot remove. */
static void exclude(struct plan *plan, const char *path)
{
    const char *workspace = plan->policy->workspace;
    struct text pattern = {0};

    if (!path_within(path, workspace) || string_equal(path, workspace) || strstr(path, "/.git/") ||
        string_ends_with(path, "/.git"))
        return;
    for (const char *at = path + strlen(workspace); *at; at++) {
        if (strchr("\\*?[ ", *at))
            text_add(&pattern, "\\");
        text_add_bytes(&pattern, *at == '\n' || *at == '\r' ? "?" : at, 1);
    }
    vec_push(&plan->excludes, text_take(&pattern));
}

/* git must not ignore a folder in which the box may write. */
static bool has_rw_hole(const struct protections *protections, const struct protection *protection)
{
    for (const struct protection *next = protection + 1;
         next < protections->list.items + protections->list.count &&
         string_after(next->path, protection->path);
         next++)
        if ((next->kind == PROTECT_RW_HOLE || next->kind == PROTECT_HELD) &&
            path_within(next->path, protection->path))
            return true;
    return false;
}

/*
 * git replaces an empty folder when it checks out a file, copies succeed, and packages leave it
 * out. But opencode exits if it finds a folder at one of its names, and npm at a .gitignore.
 */
static enum stub final_stub(const struct protection *protection)
{
    const char *name = path_name(protection->path);

    if (protection->stub && protection->absent && string_equal(name, ".gitignore"))
        return STUB_FILE;
    if (protection->stub && protection->expected &&
        (string_equal(name, "opencode.json") || string_equal(name, "opencode.jsonc")))
        return STUB_SOCKET;
    return protection->stub == STUB_SOCKET ? STUB_FOLDER : protection->stub;
}

void protect_set_finish(struct protect_set *set)
{
    struct plan *plan = set->plan;
    struct protections *protections = plan->protections;
    autofree bool *needed = xcalloc(protections->list.count, sizeof(*needed));
    size_t kept = 0;
    bool sockets = false;

    for (size_t i = 0; i < protections->list.count; i++)
        needed[i] = is_needed(set, &protections->list.items[i]);
    drop_idle_pins(set, needed);
    table_free(&set->positions, NULL);
    for (size_t i = 0; i < protections->list.count; i++) {
        struct protection protection = protections->list.items[i];
        if (needed[i]) {
            protections->list.items[kept++] = protection;
        } else {
            free(protection.path);
            free(protection.source);
        }
    }
    protections->list.count = kept;
    protection_sort(&protections->list);

    vec_each (protection, &protections->list) {
        sockets |= protection->stub == STUB_SOCKET || final_stub(protection) == STUB_SOCKET;
        protection->stub = final_stub(protection);
        /* An agent's worktrees folder is a hole with a stub, which git cannot remove either. */
        bool is_stub_hole = protection->kind == PROTECT_RW_HOLE && protection->stub;
        if (is_stub_hole ||
            (protection->kind >= PROTECT_READ_ONLY && !has_rw_hole(protections, protection)))
            exclude(plan, protection->path);
    }
    if (sockets && !plan_covering(plan, PROTECT_BLANK))
        plan_add(plan, MOUNT_LINK, FOR_SYSTEM, PROTECT_BLANK, "/.absent", NULL);
}

const struct protection *protect_covering(const struct plan *plan, const char *path)
{
    return protection_covering(&plan->protections->list, path);
}

bool protect_hides(const struct plan *plan, const char *path)
{
    vec_each (hidden, &plan->protections->hidden)
        if (path_within(path, *hidden))
            return true;
    return false;
}

bool protect_names_in_subfolders(const struct policy *policy, const struct policy_path *line)
{
    return (line->kind == PATH_PROTECT_IF_EXISTS || line->kind == PATH_HOLD_IF_EXISTS ||
            line->kind == PATH_WATCH) &&
           path_within(line->path, policy->workspace) &&
           !strchr(path_relative(line->path, policy->workspace), '/');
}
