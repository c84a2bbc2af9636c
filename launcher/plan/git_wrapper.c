/* SPDX-License-Identifier: MIT */
#include "plan/git_wrapper.h"

#include <string.h>

#include "base/path.h"
#include "host/install.h"
#include "plan/protect.h"
#include "plan/stale_list.h"
#include "plan/survey.h"

static bool is_in_work_tree(const struct plan *plan, const struct protection *protection)
{
    const char *path = protection->path;
    const char *workspace = plan->policy->workspace;

    return protection->kind == PROTECT_READ_ONLY && !protection->own &&
           path_within(path, workspace) && !string_equal(path, workspace) &&
           !strstr(path + strlen(workspace), "/.git/") && !string_ends_with(path, "/.git") &&
           !strchr(path, '\n');
}

/* Whether it is a writable path in a read-only folder. */
static bool is_opening(const struct plan *plan, const struct protection *protection)
{
    if (protection->kind != PROTECT_RW_HOLE && protection->kind != PROTECT_HELD)
        return false;
    autofree char *parent = path_parent(protection->path);
    const struct protection *cover = protect_covering(plan, parent);

    return cover && cover->kind == PROTECT_READ_ONLY && !strchr(protection->path, '\n');
}

/* A pattern that matches too much is harmless, since the filter passes writable files through. */
static void add_attribute(struct text *attributes, const char *name, bool folder)
{
    for (const char *at = name; *at; at++)
        text_add_bytes(attributes, strchr("\\*[ \t\r\"", *at) ? "?" : at, 1);
    text_printf(attributes, "%s filter=agentjail\n", folder ? "/**" : "");
}

static void seed(struct plan *plan, const char *folder, const char *name, struct text contents)
{
    autofree char *target = path_join(folder, name);

    plan_add(plan, MOUNT_SEED, FOR_CONFIG, target, NULL, NULL)->contents = contents;
}

void git_wrapper_plan(struct plan *plan, const char *folder, struct text *settings,
                      struct text *attributes)
{
    const char *workspace = plan->policy->workspace;
    struct text protected = {0};
    autotext struct text writable = {0};
    struct text stale = {0};

    vec_each (protection, &plan->protections->list) {
        if (is_opening(plan, protection))
            text_printf(&writable, "%s\n", protection->path);
        if (!survey_git_folder() || !is_in_work_tree(plan, protection))
            continue;
        text_printf(&protected, "%s\n", protection->path);
        add_attribute(attributes, protection->path + strlen(workspace), protection->folder);
    }
    if (protected.length == 0)
        return;
    autostale struct stale_list list = stale_list_read(workspace);
    vec_each (file, &list.files)
        text_printf(&stale, "%s/%s\n", file->tree, file->name);
    seed(plan, folder, "protected", protected);
    seed(plan, folder, "stale", stale);
    seed(plan, folder, "writable", writable);
    writable = (struct text){0};

    autofree char *script = path_join(install_helpers(), "agentjail-git");
    autofree char *target = path_join(folder, "bin/git");
    autofree char *search =
        xasprintf("%s/bin:%s", folder, plan_get(plan, "PATH") ?: "/usr/bin:/bin");
    plan_add(plan, MOUNT_READ, FOR_SYSTEM, target, script, NULL);
    plan_set(plan, "PATH", search, NULL);
    text_printf(
        settings,
        "[filter \"agentjail\"]\n\tclean = exec %s --clean %%f\n\tsmudge = cat\n\trequired\n",
        target);
}
