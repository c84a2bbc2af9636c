/* SPDX-License-Identifier: MIT */
/* agentjail exec */
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "supervisor/exec/exec_client.h"
#include "supervisor/terminal/pty_relay.h"
#include "tools/running.h"

int command_exec_in_box(const struct args *args)
{
    if (args->run && args->run[strspn(args->run, "0123456789abcdef")])
        die_with_fix(error_of("\"%s\" is not a run's id", args->run),
                     "put -- before a command, as in: agentjail exec -- %s", args->run);
    bool raw;
    int channel = running_open_channel(args->run, args->rest.items, &raw);

    if (raw)
        pty_relay_stop_filtering();
    return exec_client_run(channel, args->rest.items);
}
