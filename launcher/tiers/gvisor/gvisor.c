/* SPDX-License-Identifier: MIT */
#include "tiers/gvisor/gvisor.h"

#include "base/file.h"
#include "base/path.h"
#include "confine/privilege.h"
#include "host/host.h"
#include "host/install.h"
#include "seccomp-profiles/filter.h"
#include "tiers/installed.h"
#include "tiers/process/operations.h"
#include "tiers/shim.h"

#define ORIGIN "the gVisor tier"
#define SIDECARS "gvisor-bin"
#define INSTALL_FIX "sudo apt install runsc, or see https://gvisor.dev/docs/user_guide/install/"

static int runsc_users = -1;

/* A recent runsc looks beside itself for this folder, which holds gVisor's kernel among others. */
static void add_sidecars(struct plan *plan, const char *runsc)
{
    autofree char *beside = path_parent(runsc);
    autofree char *folder = path_join(beside, SIDECARS);
    autodir DIR *programs = host_list(folder, HOST_ANY);

    if (!programs)
        return;
    for (struct dirent *entry; (entry = file_next_entry(programs));) {
        autofree char *name = xasprintf(SIDECARS "/%s", entry->d_name);

        if (!installed_is(plan, beside, name))
            die_with_fix(
                error_of("--tier gvisor: %s/%s is not used, since a box could have written it",
                         beside, name),
                INSTALL_FIX);
    }
    autofree char *real = path_canonical(folder);
    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, GUEST_ROOT "/" SIDECARS, real, ORIGIN);
}

static void add_helper(struct plan *plan, const char *name)
{
    autofree char *target = xasprintf(GUEST_SHARED "%s", name);
    autofree char *source = xasprintf("%s%s", install_helpers(), name);

    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, target, source, ORIGIN);
}

static void add_to_plan(struct plan *plan)
{
    autofree char *runsc = installed_find(plan, "runsc", (const char *[]){NULL}, INSTALL_FIX);

    if (!runsc)
        die_quietly();
    if (plan->policy->limits[LIMIT_PIDS].amount)
        die_with_fix(error_of("--pids cannot be enforced under --tier gvisor, whose processes the "
                              "host does not see"),
                     "bound them with --memory instead");
    plan_add(plan, MOUNT_PRIVATE, FOR_TOOLCHAIN, GUEST_ROOT, NULL, ORIGIN);
    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, GVISOR_RUNSC, runsc, ORIGIN);
    add_sidecars(plan, runsc);
    add_helper(plan, GUEST_INIT);
    add_helper(plan, GUEST_PRELOAD);
    add_helper(plan, GUEST_PRELOAD_TTY);
}

static void confine(const struct plan *plan)
{
    /* runsc wants to be root. */
    runsc_users = shim_make_users(plan->identity, 0, 0);
    /* The policy's own filters apply inside gVisor. */
    privilege_drop_all();
    filter_apply(&filter_nested);
}

static pid_t start_shim(const struct plan *plan, char **argv, bool joins,
                        void (*stopped)(int signal))
{
    pid_t shim = shim_fork();

    if (shim == 0)
        gvisor_shim(plan, argv, runsc_users, joins, stopped);
    return shim;
}

static pid_t start(const struct plan *plan, char **argv, void (*stopped)(int signal))
{
    return start_shim(plan, argv, false, stopped);
}

static pid_t start_another(const struct plan *plan, char **argv, void (*stopped)(int signal))
{
    return start_shim(plan, argv, true, stopped);
}

static bool shares_in_place(const struct plan *plan, const struct mount *view)
{
    return !plan_shows(plan, view->target) && gvisor_passes_on(plan, view);
}

/* gVisor uses the box's mounts, network and pty, so the supervisor works on those as usual. */
static const struct tier_operations operations = {
    OPERATIONS_ON_NAMESPACES,
    .shares_in_place = shares_in_place,
    .share = gvisor_share,
};

const struct tier tier_gvisor = {
    .plan = {.name = "gvisor", .mounts = true, .add = add_to_plan},
    .init = {confine, start, start_another, shim_signal},
    .operations = &operations,
};
