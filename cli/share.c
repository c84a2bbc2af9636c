/* SPDX-License-Identifier: MIT */
/* agentjail share */
#include "base/columns.h"
#include "cli/commands.h"
#include "tools/running.h"

int command_share(const struct args *args)
{
    strings outcome = running_share(args->run, args->path, args->writable);

    vec_each (line, &outcome)
        stdout_line("%s", *line);
    strings_free(&outcome);
    return 0;
}
