/* agentjail [OPTION]... [--] COMMAND [ARG]... */
#include <stdio.h>
#include <strings.h>

#include "bpf/hook.h"
#include "cli/commands.h"
#include "config.h"
#include "plan/session.h"
#include "policy/options.h"
#include "supervisor/box/limit_group.h"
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

    limit_group_reserve(&arguments);
    /* The hook takes root's rights, and policy files must be read without them. */
    const char *mode = policy_argument(&arguments, "bpf");
    uid_t owner = session_identity(&arguments)->host_uid;
    struct error error = {0};
    struct hook *hook = mode && strcasecmp(mode, "off") == 0 ? NULL : hook_open(owner, &error);
    struct policy *policy = session_policy(&arguments);

    if (policy->bpf == BPF_REQUIRE && !hook)
        die_because(&error, "--bpf require");
    if (policy->bpf == BPF_OFF)
        hook_close(take_memory(&hook));
    return run_box(policy, hook);
}
