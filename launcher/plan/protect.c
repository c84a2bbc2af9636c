#include "plan/protect.h"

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
    if (model.kind > known->kind || (model.kind == known->kind && model.rank > known->rank)) {
        known->kind = model.kind;
        known->origin = model.origin;
        known->from_git = model.from_git;
        known->rank = model.rank;
    }
    if (model.stub > known->stub)
        known->stub = model.stub;
    known->git_config |= model.git_config;
    known->expected |= model.expected;
    known->own |= model.own;
}

static void pin_above(struct protect_set *set, const struct protection *below,
                      const struct mount *view)
{
    autofree char *path = path_parent(below->path);
    autofree char *source = path_parent(below->source);

    if (!path_within(path, view->target) || string_equal(path, view->target))
        return;
    struct protection pin = {
        .kind = PROTECT_PIN,
        .path = path,
        .source = source,
        .stub = below->stub ? STUB_FOLDER : STUB_NONE,
        .absent = below->absent && !path_exists(source),
    };
    merge(set, pin);
    pin_above(set, &pin, view);
}

void protect_set_put(struct protect_set *set, struct protection model, const struct mount *view)
{
    merge(set, model);
    if (view)
        pin_above(set, &model, view);
}

bool protect_set_covers(const struct protect_set *set, const char *path)
{
    for (size_t length = strlen(path); length > 0; length = parent_length(path, length)) {
        const struct protection *protection = find(set, path, length);
        if (protection && protection->kind == PROTECT_READ_ONLY)
            return true;
    }
    return false;
}

bool protect_set_add(struct protect_set *set, struct protection model)
{
    bool exposed = false;

    vec_each (view, &set->plan->mounts) {
        bool writable = view->kind == MOUNT_WRITE;
        if ((!writable && (view->kind != MOUNT_READ || model.kind != PROTECT_HIDE)) ||
            view->purpose == FOR_HOME)
            continue;
        bool inside = path_within(model.source, view->source);
        /* What agentjail itself shows of its own folders is meant to be seen. */
        bool around = path_within(view->source, model.source) && model.kind != PROTECT_RW_HOLE &&
                      (!model.own || view->purpose == FOR_USER || view->purpose == FOR_WORKSPACE);
        if (!inside && !around)
            continue;
        autofree char *path =
            path_join(view->target, inside ? path_relative(model.source, view->source) : ".");
        /* What would enter the private home gives way where the host's own folder is shown. */
        const struct mount *cover = plan_covering(set->plan, path);
        if (cover != view && (cover->purpose != FOR_CONFIG || view->purpose == FOR_SYSTEM))
            continue;
        struct protection protection = model;
        protection.path = path;
        protection.source = inside ? model.source : view->source;
        if (!inside || !writable)
            protection.stub = STUB_NONE;
        protect_set_put(set, protection, writable && model.kind != PROTECT_RW_HOLE ? view : NULL);
        exposed = true;
    }
    return exposed;
}

/* Whether a protection adds anything to those above it. */
static bool is_needed(const struct protect_set *set, const struct protection *protection)
{
    bool read_only = false;
    long rank = RANK_DEFAULT;

    for (const char *at = protection->path; (at = strchr(at + 1, '/'));) {
        const struct protection *above =
            find(set, protection->path, (size_t)(at - protection->path));
        if (!above || above->kind == PROTECT_PIN)
            continue;
        if (above->kind == PROTECT_HIDE)
            return false;
        if (above->kind == PROTECT_READ_ONLY && above->rank > rank)
            rank = above->rank;
        read_only = above->kind == PROTECT_READ_ONLY || (read_only && above->rank < rank);
    }
    if (protection->kind == PROTECT_RW_HOLE)
        return read_only && protection->rank > rank;
    return protection->kind == PROTECT_HIDE || !read_only ||
           (protection->expected && protection->stub);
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

/* What the box may write there, it must also be able to add. */
static bool has_opening(const struct protections *protections, const struct protection *protection)
{
    for (const struct protection *next = protection + 1;
         next < protections->list.items + protections->list.count &&
         string_after(next->path, protection->path);
         next++)
        if (next->kind == PROTECT_RW_HOLE && path_within(next->path, protection->path))
            return true;
    return false;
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
        sockets |= protection->stub == STUB_SOCKET;
        if (protection->kind >= PROTECT_READ_ONLY && !has_opening(protections, protection))
            exclude(plan, protection->path);
    }
    if (sockets && !plan_covering(plan, PROTECT_BLANK))
        plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, PROTECT_BLANK, NULL, NULL);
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
