/* SPDX-License-Identifier: MIT */
#include "plan/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "host/places.h"
#include "plan/briefing.h"
#include "plan/ca_certs.h"
#include "plan/cgroup_files.h"
#include "plan/custom_filter.h"
#include "plan/enclosing.h"
#include "plan/environment.h"
#include "plan/etc.h"
#include "plan/exposure.h"
#include "plan/git_credentials.h"
#include "plan/git_private.h"
#include "plan/git_tokens.h"
#include "plan/git_user.h"
#include "plan/held_plan.h"
#include "plan/home.h"
#include "plan/left_out.h"
#include "plan/mask_plan.h"
#include "plan/playwright.h"
#include "plan/proc_plan.h"
#include "plan/protect_plan.h"
#include "plan/retries.h"
#include "plan/review_plan.h"
#include "plan/seeds.h"
#include "plan/setup/setup.h"
#include "plan/ssh_agent.h"
#include "plan/survey.h"
#include "plan/system.h"
#include "plan/terminal_files.h"
#include "plan/toolchain.h"
#include "plan/workspace.h"
#include "seccomp-profiles/filter.h"

enum {
    MAX_SHOWN_PATHS = 1000,
};

static void check_size(const struct policy *policy)
{
    size_t shown = 0;

    vec_each (line, &policy->paths)
        shown += line->kind == PATH_READ || line->kind == PATH_WRITE;
    if (shown > MAX_SHOWN_PATHS)
        die_with_fix(error_of("a box can show %d paths at most", MAX_SHOWN_PATHS),
                     "name the folders above them");
}

static void plan_private(struct plan *plan)
{
    static const char *const folders[] = {"/dev/shm", "/run", "/tmp", "/var/tmp"};

    proc_plan(plan);
    plan_add(plan, MOUNT_DEV, FOR_SYSTEM, "/dev", NULL, NULL);
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        plan_add(plan, MOUNT_PRIVATE, FOR_SYSTEM, folders[i], NULL, NULL);
    plan_add(plan, MOUNT_LINK, FOR_SYSTEM, "/var/run", "../run", NULL);
    plan_add(plan, MOUNT_EMPTY, FOR_SYSTEM, PLAN_RUN_DIR, NULL, NULL);
}

static void resolve_hidden(struct plan *plan)
{
    vec_each (line, &plan->policy->paths)
        if (line->kind == PATH_HIDE)
            vec_push(&plan->hidden, (struct hidden){line, path_canonical(line->path)});
}

static void plan_workspace(struct plan *plan)
{
    const struct policy *policy = plan->policy;

    workspace_check(policy->workspace);
    plan_add(plan, MOUNT_WRITE, FOR_WORKSPACE, policy->workspace, policy->workspace, NULL);
    if (!string_equal(places_home(), plan->home))
        plan_show_links(plan, places_home(), FOR_SYSTEM);
}

/* The shell's own spelling of the current folder is kept, with the links that it takes. */
static void plan_folder(struct plan *plan)
{
    const struct policy *policy = plan->policy;
    const char *spelled = getenv("PWD");

    plan->folder = plan_shows(plan, policy->folder) ? policy->folder : policy->workspace;
    if (!spelled || *spelled != '/' || string_equal(spelled, plan->folder))
        return;
    autofree char *real = path_canonical(spelled);
    if (string_equal(real, plan->folder) && !strstr(spelled, "/../")) {
        plan_show_links(plan, spelled, FOR_WORKSPACE);
        plan->folder = xstrdup(spelled);
    }
}

static void show_for_user(struct plan *plan, const struct policy_path *entry)
{
    bool writable = entry->kind == PATH_WRITE;
    autofree char *real = path_canonical(entry->path);
    autofree char *where = entry->layer == LAYER_COMMAND_LINE
                               ? xasprintf("--%s %s", writable ? "rw" : "ro", entry->path)
                               : xasprintf("%s: %s", entry->origin, entry->path);

    if (string_equal(real, "/") || string_equal(real, "/run") || string_equal(real, "/dev") ||
        path_within(real, "/proc") || path_within(real, PLAN_RUN_DIR))
        die_with_fix(error_of("%s: the box needs a %s of its own", where, real),
                     "name what it needs beneath that");
    if (plan_show(plan, entry->path, writable ? MOUNT_WRITE : MOUNT_READ, FOR_USER, entry->origin))
        return;
    if (errno == EXDEV)
        die_with_fix(
            error_of("%s: a box could have made the link that leads from there to %s", where, real),
            "if you mean that, name it instead");
    /* A profile or a shared file serves machines that differ. */
    if (errno != ENOENT || entry->layer > LAYER_PROFILE)
        die_errno("%s", where);
}

static int outer_first(const void *a, const void *b)
{
    const struct policy_path *first = *(const struct policy_path *const *)a;
    const struct policy_path *second = *(const struct policy_path *const *)b;
    int order = strcmp(first->path, second->path);

    return order ? order : (first > second) - (first < second);
}

/* Outer folders come first, so that each link is judged knowing whether a box can write it. */
static void plan_user_paths(struct plan *plan)
{
    VEC(const struct policy_path *) entries = {0};

    vec_each (entry, &plan->policy->paths)
        if (entry->kind == PATH_READ || entry->kind == PATH_WRITE)
            vec_push(&entries, entry);
    if (entries.count > 0)
        qsort(entries.items, entries.count, sizeof(void *), outer_first);
    vec_each (entry, &entries)
        show_for_user(plan, *entry);
    free(entries.items);
}

static void plan_filters(struct plan *plan)
{
    const char *profile = plan->policy->seccomp;

    plan->filter = *profile == '/' ? &filter_floor : filter_named(profile);
    if (*profile == '/')
        plan->custom_filter = custom_compile(profile);
}

const struct plan *layout_plan(struct layout_inputs inputs)
{
    const struct policy *policy = inputs.policy;
    struct plan *plan = xcalloc(1, sizeof(*plan));

    plan->policy = policy;
    plan->run_id = inputs.run_id;
    plan->identity = identity_choose(policy->workspace);
    plan->tier = inputs.tier;
    plan->home = places_real_home();

    scan_spawn(survey_scanner());
    path_remember_folders(true);
    check_size(policy);
    resolve_hidden(plan);
    plan_private(plan);
    system_plan(plan);
    plan_workspace(plan);
    system_leave_out(plan);
    plan_user_paths(plan);
    plan_folder(plan);
    survey_plan_repository(plan);
    environment_plan(plan);
    retries_plan(plan);
    etc_plan(plan);
    home_plan(plan);
    terminal_files_plan(plan);
    playwright_plan(plan);
    toolchain_plan(plan);
    setup_plan(plan);
    cgroup_files_plan(plan, inputs.limited);
    seeds_plan(plan);
    enclosing_hide(plan);
    ca_certs_plan(plan);
    ssh_agent_plan(plan);
    if (plan->tier->add)
        plan->tier->add(plan);
    mask_plan(plan);
    briefing_plan(plan);
    git_user_begin_survey(plan);
    protect_plan(plan);
    review_plan_choose_held(plan);
    held_plan(plan);
    git_user_plan(plan);
    git_private_plan(plan);
    git_tokens_plan(plan);
    git_credentials_outlast_repository(plan);
    ca_certs_point(plan);
    left_out_warn(plan);
    plan_finish(plan);
    toolchain_check_command(plan);
    path_remember_folders(false);
    review_plan(plan);
    plan_filters(plan);
    plan_set(plan, "AGENTJAIL_RUN", plan->run_id, NULL);
    return plan;
}
