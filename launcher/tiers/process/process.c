/* SPDX-License-Identifier: MIT */
#include "tiers/process/process.h"

#include "base/process.h"
#include "confine/privilege.h"
#include "init/command.h"
#include "init/limits.h"
#include "init/pty.h"
#include "init/reaper.h"
#include "plan/environment.h"
#include "seccomp-profiles/filter.h"
#include "tiers/process/operations.h"

static void confine(const struct plan *plan)
{
    limits_cap_tasks(plan->policy);
    privilege_drop_all();
    filter_apply(plan->filter);
}

struct launch {
    const struct plan *plan;
    char **argv;
    char **environment;
};

static _Noreturn void become_command(const void *context)
{
    const struct launch *launch = context;

    pty_enter();
    if (launch->plan->custom_filter)
        filter_apply(launch->plan->custom_filter);
    command_exec(launch->plan->folder, launch->argv, launch->environment);
}

static pid_t start(const struct plan *plan, char **argv, void (*stopped)(int signal))
{
    struct launch launch = {plan, argv, environment_list(plan)};
    pid_t command = process_spawn(become_command, &launch);

    (void)stopped;
    if (command < 0)
        die_errno("cannot start the command");
    return command;
}

static void pass_signal(pid_t command, int signal, enum box_scope scope)
{
    reaper_signal(command, scope == BOX_FOREGROUND ? pty_foreground() : -1, signal, scope);
}

const struct tier tier_process = {
    .plan = {.name = "process"},
    .init = {confine, start, start, pass_signal},
    .operations = &operations_in_namespaces,
};
