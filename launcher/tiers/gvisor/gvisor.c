#include "tiers/gvisor/gvisor.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "confine/privilege.h"
#include "host/host.h"
#include "host/install.h"
#include "proto/fdpass.h"
#include "seccomp-profiles/filter.h"
#include "tiers/process/operations.h"

#define ORIGIN "the gVisor tier"

static int runsc_users = -1;

/*
 * A false runsc could drop the whole tier unnoticed. So each step of its path must be installed:
 * owned by someone else, or among the user's own programs.
 */
static bool is_installed(const struct plan *plan, const struct path_step *step)
{
    const struct mount *view = plan_covering(plan, step->path);
    const char *own =
        path_within(step->path, plan->home) ? path_relative(step->path, plan->home) : "";

    if (S_ISDIR(step->info.st_mode))
        return true;
    if (string_equal(own, ".local/bin/runsc") || string_equal(own, "bin/runsc"))
        return true;
    /* Root owns every installed file, so only the place can tell. */
    if (plan->identity->shifted)
        return view && view->kind == MOUNT_READ && view->purpose == FOR_SYSTEM;
    if (step->info.st_uid == plan->identity->uid)
        return false;
    return S_ISLNK(step->info.st_mode) || access(step->path, W_OK) < 0;
}

static char *find_runsc(const struct plan *plan)
{
    autofree char *distrusted = NULL;

    vec_each (folder, host_search_path()) {
        autofree char *candidate = path_join(*folder, "runsc");
        autofree char *program = **folder == '/' ? host_find_program(candidate, NULL) : NULL;
        autowalk struct path_walk walk = path_walk(candidate);
        bool safe = program != NULL;

        vec_each (step, &walk.steps)
            safe = safe && is_installed(plan, step);
        if (safe)
            return take_memory(&walk.path);
        if (!distrusted && !walk.missing && access(candidate, X_OK) == 0)
            distrusted = take_memory(&candidate);
    }
    die_with_fix(error_of("--tier gvisor: %s%s", distrusted ?: "runsc is not on PATH",
                          distrusted ? " is not used, since a box could have written it" : ""),
                 "sudo apt install runsc, or see https://gvisor.dev/docs/user_guide/install/");
}

static void add_helper(struct plan *plan, const char *name)
{
    autofree char *target = xasprintf(GUEST_SHARED "%s", name);
    autofree char *source = xasprintf("%s%s", install_helpers(), name);

    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, target, source, ORIGIN);
}

static void add_to_plan(struct plan *plan)
{
    autofree char *runsc = find_runsc(plan);

    if (plan->policy->limits[LIMIT_PIDS].amount)
        die_with_fix(error_of("--pids cannot be enforced under --tier gvisor, whose processes the "
                              "host does not see"),
                     "bound them with --memory instead");
    plan_add(plan, MOUNT_PRIVATE, FOR_TOOLCHAIN, GUEST_ROOT, NULL, ORIGIN);
    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, GVISOR_RUNSC, runsc, ORIGIN);
    add_helper(plan, GUEST_INIT);
    add_helper(plan, GUEST_PRELOAD);
    add_helper(plan, GUEST_PRELOAD_TTY);
}

/* runsc wants to be root. Only a process that still has capabilities may map the box's own root. */
static _Noreturn void make_users(const struct identity *identity, int link)
{
    autofree char *users = xasprintf("0 %u 1", identity->uid);
    autofree char *groups = xasprintf("0 %u 1", identity->gid);
    int made = -1;

    if (unshare(CLONE_NEWUSER) < 0 || prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L) < 0 ||
        !file_write_string(AT_FDCWD, "/proc/self/uid_map", users) ||
        !file_write_string(AT_FDCWD, "/proc/self/setgroups", "deny") ||
        !file_write_string(AT_FDCWD, "/proc/self/gid_map", groups) ||
        (made = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC)) < 0 ||
        !fdpass_send(link, "", 1, &(struct fdpass_fds){{made}, 1}))
        die_errno("cannot make a user namespace for runsc");
    _exit(0);
}

static void confine(const struct plan *plan)
{
    struct fdpass_fds made;
    int link[2];
    char byte;

    /* Protections that are mounted later must reach runsc's copy of the mounts too. */
    if (mount(NULL, "/", NULL, MS_SHARED | MS_REC, NULL) < 0)
        die_errno("cannot share the box's mounts with runsc");
    fdpass_pair(link);
    pid_t child = fork();
    if (child < 0)
        die_errno("cannot make a user namespace for runsc");
    if (child == 0)
        make_users(plan->identity, link[1]);
    close(link[1]);
    if (process_wait(child) != 0 || fdpass_receive(link[0], &byte, 1, &made) != 1 ||
        made.count != 1)
        die("runsc has no user namespace");
    close(link[0]);
    runsc_users = made.fds[0];

    /* The policy's own filters apply inside gVisor. */
    privilege_drop_all();
    filter_apply(&filter_nested);
}

static pid_t start_shim(const struct plan *plan, char **argv, bool joins,
                        void (*stopped)(int signal))
{
    sigset_t all, before;

    /* A signal that comes early waits for the shim to pass it on. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t shim = fork();
    if (shim < 0)
        die_errno("cannot start runsc");
    if (shim == 0)
        gvisor_shim(plan, argv, runsc_users, joins, stopped);
    sigprocmask(SIG_SETMASK, &before, NULL);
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

static void pass_signal(pid_t shim, int signal, enum box_scope scope)
{
    /* A stop of the whole box must not depend on the guest. */
    if (scope == BOX_EVERYONE && (signal == SIGSTOP || signal == SIGCONT))
        kill(-1, signal);
    if (shim > 0 && signal != SIGSTOP)
        gvisor_shim_signal(shim, signal, scope);
}

/* gVisor keeps its handle on a file that it has seen, so it would miss a second mount of that. */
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
    .init = {confine, start, start_another, pass_signal},
    .operations = &operations,
};
