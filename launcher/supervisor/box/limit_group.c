/* SPDX-License-Identifier: MIT */
/*
 * A group can have limits only if its parent, the "base" here, holds no process itself or is the
 * top of the tree. So the base is the caller's group if that is the top; else the one above it, if
 * that is delegated; else a delegated group that agentjail has to itself, from which it first steps
 * down into a leaf. systemd makes one of those on request.
 *
 *     base ─┬─ agentjail-…            the limits
 *           │    └─ box               init; the root of the box's cgroup namespace
 *           │         └─ agentjail-…  the hook's group, if there is one
 *           └─ agentjail-…            the leaf, if one is needed
 *
 * The limits lie above the box's namespace, so that not even an inner sandbox can lift them.
 */
#include "supervisor/box/limit_group.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "host/cgroup.h"
#include "host/host.h"
#include "host/identity.h"
#include "proto/fdpass.h"
#include "supervisor/box/limit_scope.h"

enum {
    CPU_PERIOD_US = 100000,
    MAX_FILE = 1 << 20,
};

static struct {
    const struct limit *limits; /* NULL while there is no group */
    int base;
    struct cgroup limited;
    struct cgroup leaf;
    pid_t janitor;
    int lifeline; /* the janitor cleans up when this closes */
} group;

static const struct controller {
    enum limit_kind kind;
    const char *name;
    const char *option;
} controllers[] = {{LIMIT_MEMORY, "memory", "memory"}, {LIMIT_CPUS, "cpu", "cpus"}};

static bool lists(int folder, const char *file, const char *word)
{
    autotext struct text words = {0};

    if (file_read_exact(folder, file, MAX_FILE, &words))
        for (char *rest = words.data; rest;)
            if (string_equal(strsep(&rest, " \n"), word))
                return true;
    return false;
}

/* The first controller that is needed and that `folder` cannot pass on, or NULL. */
static const struct controller *lacking(int folder)
{
    for (const struct controller *it = controllers; it < controllers + ARRAY_LEN(controllers); it++)
        if (group.limits[it->kind].amount && !lists(folder, "cgroup.controllers", it->name))
            return it;
    return NULL;
}

static bool is_usable(int folder)
{
    return faccessat(folder, ".", W_OK, AT_EACCESS) == 0 &&
           faccessat(folder, "cgroup.procs", W_OK, AT_EACCESS) == 0 && !lacking(folder);
}

static bool is_top(int folder)
{
    return faccessat(folder, "cgroup.type", F_OK, AT_EACCESS) < 0;
}

/* systemd marks a delegated unit, and gives it to its user if that is not root. */
static bool is_delegated_unit(int folder, const char *path)
{
    autoclose int readable = file_open_exact(folder, ".", O_RDONLY, 0);
    struct stat own, above;

    return limit_scope_is_ours(path) || fgetxattr(readable, "user.delegate", NULL, 0) > 0 ||
           (fstat(folder, &own) == 0 && fstatat(folder, "..", &above, 0) == 0 &&
            own.st_uid != above.st_uid);
}

/* Whether the group holds only the caller and its children, such as the hook's loader. */
static bool is_ours_alone(int folder)
{
    autofree char *parent = xasprintf("\nPPid:\t%d\n", getpid());
    cgroup_pids members = cgroup_members(folder);
    bool alone = true;

    vec_each (member, &members) {
        autofree char *path = xasprintf("/proc/%d/status", *member);
        autotext struct text status = {0};

        alone = alone && (*member == getpid() || (host_read(path, HOST_ANY, MAX_FILE, &status) &&
                                                  strstr(status.data, parent)));
    }
    free(members.items);
    return alone;
}

/* Returns a base that needs no help from systemd, or -1. */
static int find_base(struct error *error)
{
    autofree char *path = cgroup_path_of(getpid());
    autoclose int own = path ? cgroup_open_of(getpid(), error) : -1;

    if (own < 0)
        return -1;
    if (limit_scope_is_unit(path)) {
        if (!is_delegated_unit(own, path))
            return -1;
    } else if (!is_top(own)) {
        autoclose int above = file_open_exact(own, "..", O_PATH, 0);

        if (is_usable(above))
            return take_fd(&above);
    }
    return is_usable(own) && (is_top(own) || is_ours_alone(own)) ? take_fd(&own) : -1;
}

static struct error explain_need(const struct controller *needed, const char *cause)
{
    for (const struct controller *it = controllers; !needed; it++)
        if (group.limits[it->kind].amount)
            needed = it;
    return error_of("--%s needs a delegated cgroup with the %s controller, and %s", needed->option,
                    needed->name, cause);
}

static int obtain_base(void)
{
    struct error error;
    autoclose int tree = cgroup_open_tree(&error);

    if (tree < 0)
        die_with_fix(explain_need(NULL, error.what),
                     "mount it there; in a container, limit the container instead");
    if (lacking(tree))
        die_with_fix(
            explain_need(lacking(tree), "the cgroup2 tree here does not have that controller"),
            "boot with systemd.unified_cgroup_hierarchy=1; in a container, limit the container");

    int base = find_base(&error);
    if (base >= 0)
        return base;
    if (!limit_scope_enter(&error))
        die_with_fix(
            explain_need(NULL, error.what),
            "install dbus-user-session and log in again, or `sudo loginctl enable-linger $USER`;\n"
            "in a service, set Delegate=yes and make agentjail its only process;\n"
            "as root, give the limit on the command line");
    if ((base = find_base(&error)) >= 0)
        return base;
    autoclose int scope = cgroup_open_of(getpid(), &error);
    die_with_fix(explain_need(lacking(scope), "systemd does not delegate that to users here"),
                 "run `sudo systemctl edit user@.service`, add \"Delegate=cpu memory pids\" under\n"
                 "[Service], and log in again");
}

void limit_group_reserve(const struct arguments *arguments)
{
    struct limit asked[LIMIT_KINDS] = {0};
    struct error error;

    for (const struct controller *it = controllers; it < controllers + ARRAY_LEN(controllers); it++)
        limit_parse(it->kind, "", policy_argument(arguments, it->option) ?: "none",
                    &asked[it->kind].amount, &error);
    if ((!asked[LIMIT_MEMORY].amount && !asked[LIMIT_CPUS].amount) || geteuid() != 0)
        return;
    /* A failure shows again, with its fix, when the group is opened. */
    group.limits = asked;
    autoclose int tree = cgroup_open_tree(&error);
    autoclose int base = find_base(&error);
    if (base < 0 && !lacking(tree))
        limit_scope_enter(&error);
    group.limits = NULL;
}

static bool move_everyone(int from, int to)
{
    cgroup_pids members = cgroup_members(from);
    bool moved = true;

    vec_each (member, &members)
        moved = moved && (cgroup_adopt(to, *member) || errno == ESRCH);
    free(members.items);
    return moved;
}

static bool switch_controllers(char sign)
{
    for (const struct controller *it = controllers; it < controllers + ARRAY_LEN(controllers);
         it++) {
        autofree char *change = xasprintf("%c%s", sign, it->name);

        if (group.limits[it->kind].amount &&
            lists(group.base, "cgroup.subtree_control", it->name) != (sign == '+') &&
            !file_write_string(group.base, "cgroup.subtree_control", change))
            return false;
    }
    return true;
}

/* In a base that others share, the controllers stay on: their groups may be using them. */
static bool clean_up(void)
{
    return cgroup_remove(&group.limited) &&
           (group.leaf.parent < 0 ||
            (switch_controllers('-') && move_everyone(group.leaf.folder, group.base) &&
             cgroup_remove(&group.leaf)));
}

/* The janitor outlives a killed supervisor, and keeps the rights that a former root gives up. */
static _Noreturn void be_janitor(int lifeline)
{
    const int kept[] = {
        lifeline,          group.base,       group.limited.parent, group.limited.folder,
        group.leaf.parent, group.leaf.folder};
    sigset_t all;
    char nothing;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
    process_retitle("agentjail-limits");
    process_close_others(kept, ARRAY_LEN(kept));
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    fdpass_receive(lifeline, &nothing, 1, NULL);
    if (!clean_up())
        report_errno("cannot remove the cgroup %s", group.limited.name);
    _exit(0);
}

static bool start_janitor(void)
{
    int ends[2];

    fdpass_pair(ends);
    group.janitor = fork();
    if (group.janitor == 0)
        be_janitor(ends[1]);
    close(ends[1]);
    group.lifeline = ends[0];
    return group.janitor > 0;
}

static bool set_limits(int folder)
{
    uint64_t bytes = group.limits[LIMIT_MEMORY].amount;
    uint64_t thousandths = group.limits[LIMIT_CPUS].amount;
    autofree char *memory = xasprintf("%" PRIu64, bytes);
    autofree char *cpu =
        xasprintf("%" PRIu64 " %d", thousandths * CPU_PERIOD_US / 1000, CPU_PERIOD_US);

    /* A kernel that keeps no account of swap has no such file. */
    return (!bytes || (file_write_string(folder, "memory.max", memory) &&
                       (file_write_string(folder, "memory.swap.max", "0") || errno == ENOENT))) &&
           (!thousandths || file_write_string(folder, "cpu.max", cpu));
}

static bool build(void)
{
    bool must_step_down = !is_top(group.base) && cgroup_holds(group.base, getpid());

    cgroup_sweep(group.base);
    if (must_step_down &&
        (!cgroup_create(&group.leaf, group.base) || !move_everyone(group.base, group.leaf.folder)))
        return false;
    return switch_controllers('+') && cgroup_create(&group.limited, group.base) &&
           set_limits(group.limited.folder) &&
           file_write_string(group.limited.folder, "cgroup.max.depth", "16") &&
           mkdirat(group.limited.folder, "box", 0755) == 0;
}

bool limit_group_is_wanted(const struct policy *policy)
{
    return policy->limits[LIMIT_MEMORY].amount || policy->limits[LIMIT_CPUS].amount;
}

void limit_group_open(const struct policy *policy)
{
    if (!limit_group_is_wanted(policy))
        return;
    group.limits = policy->limits;
    group.limited = group.leaf = CGROUP_NONE;
    identity_borrow(true);
    group.base = obtain_base();
    if (!build() || !start_janitor()) {
        report_errno("cannot set up the cgroup for the box's limits");
        clean_up();
        die_quietly();
    }
    identity_borrow(false);
}

char *limit_group_path(void)
{
    if (!group.limits)
        return NULL;
    autofree char *link = xasprintf("/proc/self/fd/%d", group.limited.folder);
    return host_resolve(link, HOST_ANY);
}

void limit_group_admit(pid_t init)
{
    if (!group.limits)
        return;
    identity_borrow(true);
    autoclose int box = file_open_exact(group.limited.folder, "box", O_PATH, 0);
    if (box < 0 || !cgroup_adopt(box, init))
        die_errno("cannot move the box into the cgroup with its limits");
    identity_borrow(false);
}

static uint64_t count_of(const struct text *events, const char *label)
{
    const char *line = strstr(events->data, label);

    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

uint64_t limit_group_memory_kills(void)
{
    autotext struct text events = {0};

    if (!group.limits || !file_read_exact(group.limited.folder, "memory.events", MAX_FILE, &events))
        return 0;
    /* oom_kill also counts kills for the whole machine's sake, and oom does not. */
    return count_of(&events, "\noom ") ? count_of(&events, "\noom_kill ") : 0;
}

void limit_group_close(void)
{
    if (!group.limits || group.janitor <= 0)
        return;
    group.limits = NULL;
    shutdown(group.lifeline, SHUT_WR);
    process_wait(group.janitor);
}
