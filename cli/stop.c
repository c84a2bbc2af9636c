/* SPDX-License-Identifier: MIT */
/* agentjail stop */
#include "base/columns.h"
#include "cli/commands.h"
#include "tools/running.h"

int command_stop(const struct args *args)
{
    stdout_line("Stopped %s.", running_stop(args->run));
    return 0;
}
