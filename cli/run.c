/* SPDX-License-Identifier: MIT */
/* agentjail [OPTION]... [--] COMMAND [ARG]... */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/held_offer.h"
#include "config.h"
#include "policy/options.h"
#include "supervisor/ending.h"
#include "supervisor/protect/held_run.h"
#include "supervisor/run.h"

int command_run(char **words)
{
    struct arguments arguments = policy_split_arguments(words);

    if (policy_argument(&arguments, "help")) {
        command_help(NULL);
        return 0;
    }
    if (policy_argument(&arguments, "version")) {
        puts("agentjail " VERSION);
        return 0;
    }
    if (!arguments.command)
        die_with_fix(error_of("no command was given"),
                     "agentjail [OPTION]... -- COMMAND; see agentjail --help");
    int status = run_box(&arguments);
    /* Whoever stopped the run is not waiting for a question. */
    if (held_to_offer() && !ending_status())
        held_offer(held_to_offer());
    return status;
}
