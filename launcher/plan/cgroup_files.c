/* SPDX-License-Identifier: MIT */
/*
 * The box has a cgroup namespace, so its /proc/self/cgroup says "/". The group is therefore mounted
 * where a runtime expects the top of the tree, as in a container. It is the real file system and
 * not a copy, because Java looks for it in mountinfo.
 */
#include "plan/cgroup_files.h"

#include <stdlib.h>
#include <string.h>

#include "host/host.h"
#include "policy/difference.h"

#define TREE "/sys/fs/cgroup"

enum {
    MAX_FILE = 64 << 10,
};

struct view {
    char *target;
    char *source;
};

typedef VEC(struct view) views;

/* To look takes system calls, which a start on an ordinary machine should not pay for. */
static bool is_worth_a_look(const struct plan *plan)
{
    static const char *const signs[] = {"CI", "container", "KUBERNETES_SERVICE_HOST",
                                        "HOSTNAME" /* Docker's only sign */};

    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (getenv(signs[i]))
            return true;
    return plan->policy->profile;
}

static bool has_limit(const char *folder)
{
    static const char *const files[] = {"memory.max", "memory.high", "cpu.max",
                                        "memory.limit_in_bytes", "cpu.cfs_quota_us"};

    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        autofree char *path = path_join(folder, files[i]);
        autotext struct text value = {0};
        /* No limit is "max", -1 or nearly 2^63. */
        long long number = host_read(path, HOST_ANY, MAX_FILE, &value)
                               ? strtoll(text_string(&value), NULL, 10)
                               : 0;

        if (number > 0 && number < 1LL << 62)
            return true;
    }
    return false;
}

/* A container without a cgroup namespace has its own group mounted at the top. */
static void add_view(views *found, const char *top, const char *group)
{
    autofree char *spelled = xasprintf("%s%s", top, group);
    char *source = strstr(group, "/..")
                       ? NULL
                       : host_resolve(spelled, HOST_ANY) ?: host_resolve(top, HOST_ANY);

    if (source)
        vec_push(found, (struct view){xstrdup(top), source});
}

static views find_views(void)
{
    bool unified = path_exists(TREE "/cgroup.controllers");
    autotext struct text memberships = {0};
    views found = {0};

    if (!host_read("/proc/self/cgroup", HOST_ANY, MAX_FILE, &memberships))
        return found;
    for (char *rest = memberships.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || *line != '/')
            continue;
        autofree char *top = path_join(TREE, controllers);
        if (unified ? !*controllers : strstr(controllers, "cpu") || strstr(controllers, "memory"))
            add_view(&found, top, line);
    }
    return found;
}

static void show(struct plan *plan, struct view view)
{
    autofree char *names = xstrdup(path_name(view.target));

    plan_add(plan, MOUNT_READ, FOR_SYSTEM, view.target, view.source, NULL);
    /* Version 1 has "cpu" as a link to "cpu,cpuacct". */
    for (char *rest = strchr(names, ',') ? names : NULL, *name; (name = strsep(&rest, ","));) {
        autofree char *link = path_join(TREE, name);

        plan_add(plan, MOUNT_LINK, FOR_SYSTEM, link, path_name(view.target), NULL);
    }
}

/* With clone3, even a read-only folder of the tree lets a process start in that group. */
static bool may_allow_clone3(const struct policy *policy)
{
    return !string_equal(policy->seccomp, "default") && !string_equal(policy->seccomp, "strict");
}

void cgroup_files_plan(struct plan *plan, const char *limited)
{
    bool looks = limited || is_worth_a_look(plan);
    bool explains = !*plan->run_id;
    bool is_limited = limited;
    views found = {0};

    if ((!looks && !explains) || plan->tier->mounts || plan_covering(plan, TREE))
        return;
    if (limited)
        vec_push(&found, (struct view){xstrdup(TREE), xstrdup(limited)});
    else
        found = find_views();
    vec_each (view, &found)
        is_limited = is_limited || has_limit(view->source);

    bool shows = is_limited && looks && !may_allow_clone3(plan->policy);
    if (is_limited && !shows)
        difference_add(
            DIFFERENCE_LISTED, TREE,
            error_of(TREE " is left out, so runtimes do not see the memory and CPU limits"), "%s",
            looks ? "use the default filter, or size the runtime by its own options"
                  : "set container=yes in agentjail's environment");
    vec_each (view, &found) {
        if (shows)
            show(plan, *view);
        free(view->target);
        free(view->source);
    }
    free(found.items);
}
