/* The default tier, where the command is a child of init and shares the host's kernel. */
#include "box/tier.h"

#include <unistd.h>

#include "base/privilege.h"
#include "box/command.h"
#include "box/environment.h"
#include "box/family.h"
#include "box/limits.h"
#include "box/pty.h"
#include "seccomp-profiles/filter.h"

static void confine(const struct plan *plan)
{
    limits_cap_tasks(plan->policy);
    privilege_drop_all();
    filter_apply(plan->filter);
}

static pid_t start(const struct plan *plan, char **argv, void (*stopped)(int signal))
{
    pid_t command = fork();

    (void)stopped;
    if (command < 0)
        die_errno("cannot start the command");
    if (command == 0) {
        char **environment = environment_list(plan);

        pty_enter();
        if (plan->custom_filter)
            filter_apply(plan->custom_filter);
        command_exec(plan->folder, argv, environment);
    }
    return command;
}

static void pass_signal(pid_t command, int signal, enum box_scope scope)
{
    family_signal(command, scope == BOX_FOREGROUND ? pty_foreground() : -1, signal, scope);
}

const struct tier tier_process = {"process", false, NULL, confine, start, pass_signal};

const struct tier *tier_of(const struct policy *policy)
{
    return policy->tier == TIER_GVISOR ? &tier_gvisor : &tier_process;
}
