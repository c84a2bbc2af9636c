/* SPDX-License-Identifier: MIT */
/* agentjail publish */
#include "base/columns.h"
#include "cli/commands.h"
#include "tools/running.h"

int command_publish(const struct args *args)
{
    autofree char *outcome = running_publish(args->run, args->port);

    stdout_line("%s", outcome);
    return 0;
}
