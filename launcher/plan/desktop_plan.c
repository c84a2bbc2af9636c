/* SPDX-License-Identifier: MIT */
#include "plan/desktop_plan.h"

#include <unistd.h>

#include "base/path.h"
#include "host/install.h"
#include "proto/desktop_proto.h"

#define FOLDER PLAN_RUN_DIR "/" DESKTOP_PROGRAMS
#define OPENER FOLDER "/xdg-open"

void desktop_plan(struct plan *plan)
{
    if (!isatty(STDIN_FILENO))
        return;
    autofree char *client = path_join(install_helpers(), "agentjail-desktop");
    autofree char *search = xasprintf(FOLDER ":%s", plan_get(plan, "PATH") ?: "/usr/bin:/bin");

    plan_add(plan, MOUNT_READ, FOR_SYSTEM, OPENER, client, NULL);
    plan_add(plan, MOUNT_LINK, FOR_SYSTEM, FOLDER "/xclip", "xdg-open", NULL);
    plan_add(plan, MOUNT_LINK, FOR_SYSTEM, FOLDER "/wl-paste", "xdg-open", NULL);
    plan_set(plan, "PATH", search, NULL);
    if (!plan_get(plan, "BROWSER"))
        plan_set(plan, "BROWSER", OPENER, NULL);
}

bool desktop_is_planned(const struct plan *plan)
{
    const struct mount *mount = plan_covering(plan, OPENER);

    return mount && string_equal(mount->target, OPENER);
}
