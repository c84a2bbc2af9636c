/* agentjail allow and agentjail deny */
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/live.h"
#include "cli/table.h"
#include "policy/options.h"
#include "supervisor/control.h"

/* So that a mistake is found even where the run cannot answer. */
static void check_rules(const char *option, const char *rules)
{
    static struct policy trial;
    struct error error;

    if (strlen(option) + strlen(rules) + strlen(" \n") > CONTROL_MAX_REQUEST)
        die("the rules of one change may be about %d KiB long at most", CONTROL_MAX_REQUEST >> 10);
    if (strchr(rules, '\n'))
        die_with_fix(error_of("a rule is one line"), "join several rules with commas");
    trial.workspace = xstrdup(session_workspace());
    trial.folder = trial.workspace;
    struct line line = {options_find(option), xstrdup(rules), xstrdup(option), LAYER_COMMAND_LINE};
    if (!policy_apply(&trial, line, &error))
        die_error(&error);
}

static int change(const char *name, const char *option, char **argv)
{
    struct text_table table = {0};
    struct error error;

    for (char **word = argv; *word; word++)
        if (**word == '-')
            die_with_fix(error_of("%s does not take \"%s\" there", name, *word),
                         "see agentjail %s --help", name);
    if (!*argv || !**argv)
        die_with_fix(error_of("%s needs a rule", name), "agentjail %s example.com", name);
    if (argv[1] && (argv[2] || strpbrk(argv[1], ".:@*")))
        die_with_fix(error_of("%s takes one word of rules, and then a run's id", name),
                     "join rules with commas, and quote one that has a space");
    check_rules(option, *argv);

    struct live live = live_choose(argv[1]);
    if (live_is_suspended(&live)) {
        if (!live_send(&live, option, *argv))
            die_errno("cannot reach the run %s", live.id);
        table_line(&table, STYLE_PLAIN, "Run %s is suspended. Once it is resumed: %s = %s", live.id,
                   option, *argv);
    } else {
        json_t *reply = live_request(&live, option, *argv, &error);
        if (!reply)
            die_error(&error);
        json_decref(reply);
        table_line(&table, STYLE_PLAIN, "Run %s now has: %s = %s", live.id, option, *argv);
    }
    table_print(&table);
    live_close(&live);
    return 0;
}

int command_allow(char **argv)
{
    bool private_too = string_equal(*argv, "--private");

    return change("allow", private_too ? "allow-private" : "allow", argv + private_too);
}

int command_deny(char **argv)
{
    return change("deny", "deny", argv);
}
