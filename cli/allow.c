/* SPDX-License-Identifier: MIT */
/* agentjail allow */
#include "base/columns.h"
#include "cli/commands.h"
#include "tools/running.h"

int command_allow(const struct args *args)
{
    const char *option = args->private_too ? "allow-private" : "allow";
    autofree char *outcome = running_add_rules(args->run, option, args->rule);

    stdout_line("%s", outcome);
    return 0;
}
