/* SPDX-License-Identifier: MIT */
#include "plan/enclosing.h"

#include "base/path.h"
#include "plan/survey.h"

/* A read-only bind mount in the workspace or its git folders is a protection, so it must stay. */
static bool is_in_project(const struct plan *plan, const char *path)
{
    vec_each (view, &plan->mounts)
        if (view->kind == MOUNT_WRITE && view->purpose == FOR_WORKSPACE &&
            path_within(path, view->source))
            return true;
    return false;
}

/* Whether an entry would bring anything from `folder` into the box, other than the project. */
static bool reveals(const struct plan *plan, const struct mount *mount, const char *folder)
{
    if ((mount->kind != MOUNT_READ && mount->kind != MOUNT_WRITE) || mount->purpose == FOR_HOME ||
        is_in_project(plan, mount->source))
        return false;
    return path_within(mount->source, folder) ||
           (path_within(folder, mount->source) && !string_equal(mount->source, mount->target));
}

/* If the box could rename a folder above the hidden one, the next run's `hide` would miss it. */
static void pin_above(struct plan *plan, const char *path)
{
    autofree char *parent = path_parent(path);
    const struct mount *view = plan_covering(plan, parent);

    if (!view || view->kind != MOUNT_WRITE || string_equal(view->target, parent))
        return;
    plan_add(plan, MOUNT_PIN, FOR_HIDDEN, parent, NULL, NULL);
    pin_above(plan, parent);
}

static void hide(struct plan *plan, const char *folder, const char *origin)
{
    if (string_equal(folder, "/"))
        die_with_fix(error_of("cannot hide / (%s): the box would have no programs", origin),
                     "hide less");
    const char *git = survey_git_folder();
    bool had_git = git && plan_shows(plan, git);

    for (size_t i = plan->mounts.count; i-- > 0;)
        if (reveals(plan, &plan->mounts.items[i], folder))
            plan_remove(plan, i);
    if (plan_shows(plan, folder)) {
        pin_above(plan, folder);
        plan_add(plan, MOUNT_EMPTY, FOR_HIDDEN, folder, NULL, origin);
    }
    if (had_git && !plan_shows(plan, git)) {
        report_with_fix(
            error_of("git will not work in the box: %s is in a hidden folder (%s)", git, origin),
            "hide less, or drop the --ro or --rw that holds it");
    }
}

void enclosing_hide(struct plan *plan)
{
    const char *workspace = plan->policy->workspace;

    vec_each (hidden, &plan->hidden)
        if (path_within(workspace, hidden->path) && !string_equal(workspace, hidden->path))
            hide(plan, hidden->path, hidden->line->origin);
}
