/* SPDX-License-Identifier: MIT */
/*
 * A user namespace has no id for root, so root's files seem to be nobody's, and the box's "/" is
 * the user's. An agent that obeys an administrator's file only if root owns it and its folders
 * would skip it. So Node loads a script first, which reports the owners that the host has.
 */
#include "plan/setup/root_owned.h"

#include "base/path.h"
#include "host/install.h"
#include "host/places.h"
#include "policy/agent_setup.h"

#define SCRIPT PLAN_RUN_DIR "/root-owned.cjs"
#define OWNERS PLAN_RUN_DIR "/root-owned.json"

void root_owned_plan(struct plan *plan)
{
    autotext struct text owners = {0};
    const char *origin = NULL;

    vec_each (line, &plan->policy->lines) {
        autosetup struct setup_line parts = {0};

        if (!agent_setup_read(line, SETUP_ROOT_OWNED, &parts))
            continue;
        autofree char *path = places_expand(parts.head, "/");
        autowalk struct path_walk walk = path_walk(path ?: "/");
        if (!path || walk.missing)
            continue;
        origin = line->origin;
        vec_each (step, &walk.steps) {
            text_add(&owners, ",");
            text_add_json(&owners, step->path);
            text_printf(&owners, ":%u", (unsigned)step->info.st_uid);
        }
    }
    if (!origin)
        return;
    autofree char *script = path_join(install_data(), "node/root-owned.cjs");
    const char *others = plan_get(plan, "NODE_OPTIONS");
    autofree char *options = xasprintf("--require=" SCRIPT "%s%s", others ? " " : "", others ?: "");

    plan_add(plan, MOUNT_READ, FOR_SYSTEM, SCRIPT, script, origin);
    text_printf(&plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, OWNERS, NULL, origin)->contents,
                "{\"/\":0%s}\n", text_string(&owners));
    plan_set(plan, "NODE_OPTIONS", options, origin);
}
