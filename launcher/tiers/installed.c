/* SPDX-License-Identifier: MIT */
#include "tiers/installed.h"

#include <unistd.h>

#include "host/host.h"

static bool is_installed(const struct plan *plan, const struct path_step *step, const char *own)
{
    const struct mount *view = plan_covering(plan, step->path);

    if (S_ISDIR(step->info.st_mode))
        return true;
    if (path_within(step->path, plan->home)) {
        const char *place = path_relative(step->path, plan->home);
        const char *rest = string_after(place, ".local/bin/") ?: string_after(place, "bin/");

        if (rest && string_equal(rest, own))
            return true;
    }
    /* Root owns every installed file, so only the place can tell. */
    if (plan->identity->shifted)
        return view && view->kind == MOUNT_READ && view->purpose == FOR_SYSTEM;
    if (step->info.st_uid == plan->identity->uid)
        return false;
    return S_ISLNK(step->info.st_mode) || access(step->path, W_OK) < 0;
}

bool installed_is(const struct plan *plan, const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);
    autowalk struct path_walk walk = path_walk(path);

    vec_each (step, &walk.steps)
        if (!is_installed(plan, step, name))
            return false;
    return !walk.missing && host_trusts_walk(&walk, HOST_TRUSTED, NULL);
}

char *installed_find(const struct plan *plan, const char *name, const char *const *more,
                     const char *fix)
{
    const strings *path = host_search_path();
    autofree char *distrusted = NULL;

    for (size_t i = 0; i < path->count || more[i - path->count]; i++) {
        const char *folder = i < path->count ? path->items[i] : more[i - path->count];
        autofree char *candidate = path_join(folder, name);
        autofree char *program = *folder == '/' ? host_find_program(candidate, NULL) : NULL;

        if (program && installed_is(plan, folder, name))
            return path_canonical(program);
        if (!distrusted && path_exists(candidate) && access(candidate, X_OK) == 0)
            distrusted = take_memory(&candidate);
    }
    report_with_fix(
        error_of("--tier %s: %s %s", plan->tier->name, distrusted ?: name,
                 distrusted ? "is not used, since a box could have written it" : "is not on PATH"),
        "%s", fix);
    return NULL;
}
