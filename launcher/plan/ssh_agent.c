/* SPDX-License-Identifier: MIT */
#include "plan/ssh_agent.h"

#include <stdlib.h>

#include "host/host.h"

#define AGENT_SOCKET "/run/ssh-agent.sock"

void ssh_agent_plan(struct plan *plan)
{
    const char *socket = getenv("SSH_AUTH_SOCK");

    if (!plan->policy->ssh_agent)
        return;
    if (!socket || !*socket)
        die_with_fix(error_of("--ssh-agent: SSH_AUTH_SOCK is not set"),
                     "eval \"$(ssh-agent)\"; ssh-add");
    autofree char *absolute = path_join(plan->policy->folder, socket);
    autowalk struct path_walk walk = path_walk(absolute);
    if (walk.missing || !S_ISSOCK(walk.info.st_mode))
        die_with_fix(error_of("--ssh-agent: SSH_AUTH_SOCK names %s, which is no socket", socket),
                     "eval \"$(ssh-agent)\"; ssh-add");
    if (host_planted_link(&walk))
        die_with_fix(
            error_of("--ssh-agent: a box could have made the link %s", host_planted_link(&walk)),
            "set SSH_AUTH_SOCK to the socket itself");
    plan_add(plan, MOUNT_READ, FOR_USER, AGENT_SOCKET, walk.path, NULL);
    plan_set(plan, "SSH_AUTH_SOCK", AGENT_SOCKET, NULL);
}
