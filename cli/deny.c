/* SPDX-License-Identifier: MIT */
/* agentjail deny */
#include "base/columns.h"
#include "cli/commands.h"
#include "tools/running.h"

int command_deny(const struct args *args)
{
    autofree char *outcome = running_add_rules(args->run, "deny", args->rule);

    stdout_line("%s", outcome);
    return 0;
}
