/* SPDX-License-Identifier: MIT */
#include "plan/environment.h"

#include <fnmatch.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "host/places.h"

static void pass(struct plan *plan, const struct policy_variable *wanted)
{
    size_t literal = strcspn(wanted->name, "*?[");

    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, wanted->name, literal) != 0)
            continue;
        const char *equals = strchr(*entry, '=');
        autofree char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        if (name && fnmatch(wanted->name, name, 0) == 0)
            plan_set(plan, name, equals + 1, wanted->origin);
    }
}

void environment_plan(struct plan *plan)
{
    const struct passwd *user = getpwuid(plan->identity->uid);
    const char *name = user ? user->pw_name : "user";

    plan_set(plan, "PATH", "/usr/local/bin:/usr/bin:/bin", NULL);
    plan_set(plan, "HOME", places_home(), NULL);
    plan_set(plan, "USER", name, NULL);
    plan_set(plan, "LOGNAME", name, NULL);
    plan_set(plan, "SHELL", user && *user->pw_shell ? user->pw_shell : "/bin/sh", NULL);
    plan_set(plan, "PWD", plan->folder, NULL);
    vec_each (variable, &plan->policy->variables) {
        if (variable->value)
            plan_set(plan, variable->name, variable->value, variable->origin);
        else
            pass(plan, variable);
    }
    autofree char *folders = path_prune_stalled(plan_get(plan, "PATH"));
    vec_each (variable, &plan->environment)
        if (string_equal(variable->name, "PATH"))
            plan_set(plan, "PATH", folders, variable->origin);
}

char **environment_list(const struct plan *plan)
{
    strings list = {0};

    vec_each (variable, &plan->environment)
        if (!strings_contain(&plan->policy->unset_variables, variable->name))
            vec_push(&list, xasprintf("%s=%s", variable->name, variable->value));
    vec_push(&list, NULL);
    return list.items;
}
