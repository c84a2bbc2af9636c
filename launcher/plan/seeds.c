/* SPDX-License-Identifier: MIT */
#include "plan/seeds.h"

#include <stdlib.h>
#include <string.h>

#include "host/places.h"
#include "plan/exposure.h"

/* A tool finds its file by the box's variables, which need not be the caller's. */
static char *expand(const struct plan *plan, const char *path)
{
    static const char *const defaults[][2] = {
        {"XDG_CONFIG_HOME", "~/.config"},
        {"XDG_DATA_HOME", "~/.local/share"},
    };
    size_t first = strcspn(path, "/");

    if (*path != '$')
        return places_expand(path, "/");
    autofree char *name = xstrndup(path + 1, first - 1);
    const char *folder = plan_get(plan, name);
    for (size_t i = 0; i < ARRAY_LEN(defaults); i++)
        if ((!folder || !*folder) && string_equal(name, defaults[i][0]))
            folder = defaults[i][1];
    autofree char *joined = folder ? xasprintf("%s%s", folder, path + first) : NULL;
    return places_expand(joined ?: path, plan->folder);
}

static struct mount *find_seed(struct plan *plan, const char *target)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_SEED && string_equal(mount->target, target))
            return mount;
    return NULL;
}

/* A cache outside the home. It may hide a read-only view, but nothing else that is planned. */
static void add_folder(struct plan *plan, const char *path, const char *origin)
{
    autofree char *real = path_canonical(path);
    const struct mount *cover = plan_covering(plan, real);

    if (cover && cover->kind != MOUNT_PRIVATE &&
        (cover->kind != MOUNT_READ || cover->purpose == FOR_USER || !path_is_folder(real)))
        return;
    vec_each (mount, &plan->mounts)
        if (path_within(mount->target, real) && mount->purpose != FOR_TOOLCHAIN)
            return;
    plan_show_links(plan, path, FOR_CONFIG);
    plan_add(plan, MOUNT_PRIVATE, FOR_CONFIG, real, NULL, origin);
}

/* Where the box sees the host's folder, the copy is mounted over the real file. */
static void add_carried(struct plan *plan, const struct policy_written_line *file)
{
    autofree char *path = expand(plan, file->path);
    autofree char *target = path ? exposure_place(plan, "/", path) : NULL;
    const struct mount *cover = target ? plan_covering(plan, target) : NULL;
    bool own = cover && (cover->purpose == FOR_HOME || cover->kind == MOUNT_PRIVATE);

    if (!target)
        return;
    if (!file->line) {
        if (!own)
            add_folder(plan, path, file->origin);
        return;
    }
    if (cover && !own && cover->source && !find_seed(plan, target)) {
        free(target);
        target = path_canonical(path);
        cover = plan_covering(plan, target);
        own = cover && (cover->purpose == FOR_HOME || cover->kind == MOUNT_PRIVATE);
        /* A box's own file needs no cover, and must not be made read-only. */
        if (!path_exists(target) || (cover && !own && cover->kind == MOUNT_WRITE))
            return;
    }
    struct mount *mount = find_seed(plan, target)
                              ?: plan_add(plan, own ? MOUNT_SEED : MOUNT_TEXT, FOR_CONFIG, target,
                                          NULL, file->origin);
    mount->is_cover = mount->kind == MOUNT_TEXT;
    text_clear(&mount->contents);
    text_add(&mount->contents, file->line);
}

void seeds_plan(struct plan *plan)
{
    vec_each (file, &plan->policy->carried_files)
        add_carried(plan, file);
    vec_each (seed, &plan->policy->written_lines) {
        autofree char *target = exposure_place(plan, "/", seed->path);
        struct mount *file =
            find_seed(plan, target)
                ?: plan_add(plan, MOUNT_SEED, FOR_CONFIG, target, NULL, seed->origin);
        bool unended = file->contents.length > 0 && !string_ends_with(file->contents.data, "\n");

        text_printf(&file->contents, "%s%s\n", unended ? "\n" : "", seed->line);
    }
}
