/* SPDX-License-Identifier: MIT */
#include "plan/review_plan.h"

#include <stdlib.h>

#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/held_scope.h"
#include "plan/protect.h"

static const char *continued;

void review_plan_continue(const char *id)
{
    continued = id;
}

void review_plan_choose_held(const struct plan *plan)
{
    if (plan->policy->review && *plan->run_id)
        held_scope_choose(continued ?: plan->run_id);
}

const char *review_plan_store(void)
{
    static char *path;

    if (!path) {
        autofree char *spelled = path_join(places_state(), "reviews");
        path = host_state_path(spelled);
    }
    return path;
}

/* The innermost copy-on-write mount that a host path lies in, or NULL. */
static const struct mount *layer_of(const struct plan *plan, const char *path)
{
    const struct mount *found = NULL;

    vec_each (mount, &plan->mounts)
        if (mount->layer && path_within(path, mount->source) &&
            (!found || path_within(mount->source, found->source)))
            found = mount;
    return found;
}

/*
 * The stub is made even if the host has the path now. The host may remove it during the run, and
 * nothing mounts a protection again on an overlay.
 */
static void add_stub(struct plan *plan, const struct mount *layer,
                     const struct protection *protection)
{
    bool hides_nothing = protection->kind == PROTECT_HIDE && protection->absent;
    enum stub kind = protection->stub ?: hides_nothing ? STUB_SOCKET : STUB_NONE;

    if (protection->kind >= PROTECT_HELD && kind != STUB_NONE && !protection->in_held)
        vec_push(&plan->review->stubs,
                 (struct layer_stub){xasprintf("%s/" OVERLAY_STUBS "/%s", layer->layer,
                                               path_relative(protection->source, layer->source)),
                                     kind});
}

static void mark(struct plan *plan, enum mark_kind kind, const char *path)
{
    vec_push(&plan->review->marks, (struct mark){(char)kind, xstrdup(path)});
}

/*
 * A path in a layer is guarded by a mark, which `apply` obeys, so the run need not watch it. A
 * protection that is mounted on the overlay has no source, since the host's renames do not reach
 * it.
 */
static void take_over_protections(struct plan *plan)
{
    static const enum mark_kind marks[] = {
        [PROTECT_PIN] = MARK_PINNED,     [PROTECT_RW_HOLE] = MARK_OPEN,
        [PROTECT_HELD] = MARK_PROTECTED, [PROTECT_READ_ONLY] = MARK_PROTECTED,
        [PROTECT_HIDE] = MARK_PROTECTED,
    };
    struct protections *protections = plan->protections;
    size_t kept = 0;

    vec_each (protection, &protections->list) {
        const struct mount *layer = protection->source ? layer_of(plan, protection->source) : NULL;
        if (!layer)
            continue;
        mark(plan, marks[protection->kind], protection->source);
        if (plan_covering(plan, protection->path)->layer) {
            add_stub(plan, layer, protection);
            release_memory(&protection->source);
        }
    }
    vec_each (path, &protections->redirects) {
        if (layer_of(plan, *path)) {
            mark(plan, MARK_PROTECTED, *path);
            free(*path);
        } else {
            protections->redirects.items[kept++] = *path;
        }
    }
    protections->redirects.count = kept;
    kept = 0;
    vec_each (watch, &protections->watches) {
        if (layer_of(plan, watch->path)) {
            mark(plan, watch->guarded ? MARK_PROTECTED : MARK_WATCHED, watch->path);
            free(watch->path);
        } else {
            protections->watches.items[kept++] = *watch;
        }
    }
    protections->watches.count = kept;
}

static void mark_names(struct plan *plan)
{
    vec_each (line, &plan->policy->paths) {
        if (!protect_names_in_subfolders(plan->policy, line))
            continue;
        autofree char *path = path_join(MARK_ANY_SUBFOLDER, path_name(line->path));
        mark(plan, MARK_WATCHED, path);
    }
}

static void add_layers(struct plan *plan, bool workspace)
{
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE && mount->purpose == FOR_WORKSPACE &&
            string_equal(mount->source, plan->policy->workspace) == workspace) {
            mount->layer = xasprintf("%s/%s/%zu", review_plan_store(), continued ?: plan->run_id,
                                     plan->review->roots.count);
            vec_push(&plan->review->roots, mount->source);
        }
    }
}

/* Reviews that shared a home could pass messages through it. */
static void add_home_layer(struct plan *plan)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->purpose == FOR_HOME)
            plan->review->home = mount->layer =
                xasprintf("%s/%s/home-%s", review_plan_store(), continued ?: plan->run_id,
                          path_name(mount->source));
}

void review_plan(struct plan *plan)
{
    if (!plan->policy->review || !*plan->run_id)
        return;
    plan->review = xcalloc(1, sizeof(*plan->review));
    add_layers(plan, true);
    add_layers(plan, false);
    take_over_protections(plan);
    mark_names(plan);
    add_home_layer(plan);
}
