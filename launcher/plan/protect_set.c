#include "plan/protect_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

static struct shield *find(const struct shield_set *set, const char *path, size_t length)
{
    size_t position = (size_t)table_get(&set->positions, path, length);

    return position ? &set->plan->shields->list.items[position - 1] : NULL;
}

/* The length of the folder above the first `length` bytes of `path`; 0 for the root. */
static size_t parent_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);

    return slash ? (size_t)(slash - path) : 0;
}

static void merge(struct shield_set *set, struct shield model)
{
    struct shields *shields = set->plan->shields;
    struct shield *known = find(set, model.path, strlen(model.path));

    if (!known) {
        model.path = xstrdup(model.path);
        model.source = model.source ? xstrdup(model.source) : NULL;
        vec_push(&shields->list, model);
        table_put_string(&set->positions, model.path, (void *)shields->list.count);
        return;
    }
    if (model.kind > known->kind || (model.kind == known->kind && model.rank > known->rank)) {
        known->kind = model.kind;
        known->origin = model.origin;
        known->rank = model.rank;
    }
    if (model.stand_in > known->stand_in)
        known->stand_in = model.stand_in;
    known->git_config |= model.git_config;
    known->expected |= model.expected;
    known->own |= model.own;
}

static void pin_above(struct shield_set *set, const struct shield *below, const struct mount *view)
{
    autofree char *path = path_parent(below->path);
    autofree char *source = path_parent(below->source);

    if (!path_within(path, view->target) || string_equal(path, view->target))
        return;
    struct shield pin = {
        .kind = SHIELD_PIN,
        .path = path,
        .source = source,
        .stand_in = below->stand_in ? STAND_IN_FOLDER : STAND_IN_NONE,
        .absent = below->absent && !path_exists(source),
    };
    merge(set, pin);
    pin_above(set, &pin, view);
}

void shield_set_put(struct shield_set *set, struct shield model, const struct mount *view)
{
    merge(set, model);
    if (view)
        pin_above(set, &model, view);
}

bool shield_set_covers(const struct shield_set *set, const char *path)
{
    for (size_t length = strlen(path); length > 0; length = parent_length(path, length)) {
        const struct shield *shield = find(set, path, length);
        if (shield && shield->kind == SHIELD_PROTECT)
            return true;
    }
    return false;
}

bool shield_set_add(struct shield_set *set, struct shield model)
{
    bool exposed = false;

    vec_each (view, &set->plan->mounts) {
        bool writable = view->kind == MOUNT_WRITE;
        if ((!writable && (view->kind != MOUNT_READ || model.kind != SHIELD_HIDE)) ||
            view->purpose == FOR_HOME)
            continue;
        bool inside = path_within(model.source, view->source);
        /* What agentjail itself shows of its own folders is meant to be seen. */
        bool around = path_within(view->source, model.source) && model.kind != SHIELD_OPENING &&
                      (!model.own || view->purpose == FOR_USER || view->purpose == FOR_WORKSPACE);
        if (!inside && !around)
            continue;
        autofree char *path =
            path_join(view->target, inside ? path_relative(model.source, view->source) : ".");
        /* What would enter the private home gives way where the host's own folder is shown. */
        const struct mount *cover = plan_covering(set->plan, path);
        if (cover != view && (cover->purpose != FOR_CONFIG || view->purpose == FOR_SYSTEM))
            continue;
        struct shield shield = model;
        shield.path = path;
        shield.source = inside ? model.source : view->source;
        if (!inside || !writable)
            shield.stand_in = STAND_IN_NONE;
        shield_set_put(set, shield, writable && model.kind != SHIELD_OPENING ? view : NULL);
        exposed = true;
    }
    return exposed;
}

/* Whether a shield adds anything to those above it. */
static bool is_needed(const struct shield_set *set, const struct shield *shield)
{
    bool read_only = false;
    long rank = RANK_DEFAULT;

    for (const char *at = shield->path; (at = strchr(at + 1, '/'));) {
        const struct shield *above = find(set, shield->path, (size_t)(at - shield->path));
        if (!above || above->kind == SHIELD_PIN)
            continue;
        if (above->kind == SHIELD_HIDE)
            return false;
        if (above->kind == SHIELD_PROTECT && above->rank > rank)
            rank = above->rank;
        read_only = above->kind == SHIELD_PROTECT || (read_only && above->rank < rank);
    }
    if (shield->kind == SHIELD_OPENING)
        return read_only && shield->rank > rank;
    return shield->kind == SHIELD_HIDE || !read_only || (shield->expected && shield->stand_in);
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
static bool has_opening(const struct shields *shields, const struct shield *shield)
{
    for (const struct shield *next = shield + 1;
         next < shields->list.items + shields->list.count && string_after(next->path, shield->path);
         next++)
        if (next->kind == SHIELD_OPENING && path_within(next->path, shield->path))
            return true;
    return false;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct shield *)a)->path, ((const struct shield *)b)->path);
}

void shield_set_finish(struct shield_set *set)
{
    struct plan *plan = set->plan;
    struct shields *shields = plan->shields;
    autofree bool *needed = xcalloc(shields->list.count, sizeof(*needed));
    size_t kept = 0;
    bool sockets = false;

    for (size_t i = 0; i < shields->list.count; i++)
        needed[i] = is_needed(set, &shields->list.items[i]);
    table_free(&set->positions, NULL);
    for (size_t i = 0; i < shields->list.count; i++) {
        struct shield shield = shields->list.items[i];
        if (needed[i]) {
            shields->list.items[kept++] = shield;
        } else {
            free(shield.path);
            free(shield.source);
        }
    }
    shields->list.count = kept;
    if (kept > 0)
        qsort(shields->list.items, kept, sizeof(struct shield), by_path);

    vec_each (shield, &shields->list) {
        sockets |= shield->stand_in == STAND_IN_SOCKET;
        if (shield->kind >= SHIELD_PROTECT && !has_opening(shields, shield))
            exclude(plan, shield->path);
    }
    if (sockets && !plan_covering(plan, SHIELD_BLANK))
        plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, SHIELD_BLANK, NULL, NULL);
}

const struct shield *shield_covering(const struct plan *plan, const char *path)
{
    const struct shields *shields = plan->shields;
    autofree char *above = xstrdup(path);

    for (size_t length = strlen(path); length > 0 && shields->list.count > 0;
         length = parent_length(path, length)) {
        above[length] = '\0';
        const struct shield *shield = bsearch(&(struct shield){.path = above}, shields->list.items,
                                              shields->list.count, sizeof(*shield), by_path);
        if (shield && shield->kind != SHIELD_PIN)
            return shield->kind == SHIELD_OPENING ? NULL : shield;
    }
    return NULL;
}

bool shield_hides(const struct plan *plan, const char *path)
{
    vec_each (hidden, &plan->shields->hidden)
        if (path_within(path, *hidden))
            return true;
    return false;
}
