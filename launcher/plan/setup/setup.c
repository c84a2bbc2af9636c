/* SPDX-License-Identifier: MIT */
#include "plan/setup/setup.h"

#include "base/path.h"
#include "host/places.h"
#include "plan/home.h"
#include "plan/setup/follow.h"
#include "plan/setup/root_owned.h"
#include "policy/agent_setup.h"
#include "policy/difference.h"

/* A run says this once, before the box has a history of its own. */
static void report_shared_history(const struct plan *plan, const char *written)
{
    autofree char *path = places_expand(written, "/");
    autofree char *real = policy_real_path(plan->policy, path);

    if (!path_exists(real) || plan_shows(plan, real) || home_is_hidden(plan, path, real))
        return;
    autofree char *kept = home_kept_path(plan->policy);
    difference_add(
        plan->policy->home == HOME_KEEP && !path_exists(kept) ? DIFFERENCE_WARNS
                                                              : DIFFERENCE_LISTED,
        real,
        error_of("the box starts without the history in %s, which is of all your projects",
                 written),
        "export what you need into the workspace, and import it in the box");
}

void setup_plan(struct plan *plan)
{
    follow_plan(plan);
    root_owned_plan(plan);
    vec_each (line, &plan->policy->lines) {
        autosetup struct setup_line parts = {0};

        if (agent_setup_read(line, SETUP_HISTORY, &parts) && parts.as)
            report_shared_history(plan, parts.head);
    }
}
