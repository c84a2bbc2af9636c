/* agentjail allow and agentjail deny */
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "tools/control_client.h"
#include "plan/session.h"
#include "policy/apply.h"
#include "policy/options.h"
#include "proto/control_proto.h"

/* So that a mistake is found even where the run cannot answer. */
static void check_rules(const char *option, const char *rules)
{
    static struct policy trial;
    struct error error;

    if (strlen(option) + strlen(rules) + strlen(" \n") > CONTROL_MAX_REQUEST)
        die("the rules of one change may be about %d KiB long at most", CONTROL_MAX_REQUEST >> 10);
    if (strchr(rules, '\n'))
        die_with_fix(error_of("a rule is one line"), "join several rules with commas");
    trial.workspace = xstrdup(session_enter());
    trial.folder = trial.workspace;
    struct line line = {options_find(option), xstrdup(rules), xstrdup(option), LAYER_COMMAND_LINE};
    if (!policy_apply(&trial, line, &error))
        die_error(&error);
}

static int change(const char *option, const struct args *args)
{
    struct columns table = {0};
    struct error error;

    if (args->run && strpbrk(args->run, ".:@*"))
        die_with_fix(error_of("\"%s\" is not a run's id: the rules must be one word", args->run),
                     "join rules with commas, and quote one that has a space");
    check_rules(option, args->rule);

    struct live live = live_choose(args->run);
    if (live_is_suspended(&live)) {
        if (!live_send(&live, option, args->rule))
            die_errno("cannot reach the run %s", live.id);
        columns_line(&table, STYLE_PLAIN, "Run %s is suspended. Once it is resumed: %s = %s",
                     live.id, option, args->rule);
    } else {
        json_t *reply = live_request(&live, option, args->rule, &error);
        if (!reply)
            die_error(&error);
        json_decref(reply);
        columns_line(&table, STYLE_PLAIN, "Run %s now has: %s = %s", live.id, option, args->rule);
    }
    columns_print(&table);
    live_close(&live);
    return 0;
}

int command_allow(const struct args *args)
{
    return change(args->private_too ? "allow-private" : "allow", args);
}

int command_deny(const struct args *args)
{
    return change("deny", args);
}
