/* agentjail reset [--workspace DIR] */
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "host/places.h"
#include "plan/home_store.h"
#include "policy/options.h"
#include "tools/log/runs.h"

#define USAGE "agentjail reset [--workspace DIR]"

int command_reset(char **argv)
{
    struct arguments arguments = policy_split_arguments(argv);
    __attribute__((cleanup(strings_free))) strings removed = {0};
    struct error error;

    if (arguments.command)
        die_with_fix(error_of("reset does not take \"%s\"", *arguments.command), USAGE);
    vec_each (line, &arguments.lines)
        if (!string_equal(line->option->name, "workspace"))
            die_with_fix(error_of("reset does not take --%s", line->option->name), USAGE);

    const char *workspace = runs_workspace(policy_argument(&arguments, "workspace"));
    autofree char *shown = places_abbreviate(workspace, NULL);
    autotext struct text text = {0};

    if (!home_store_remove(workspace, &removed, &error))
        die_error(&error);
    text_add(&text, removed.count > 0 ? "Deleted the kept homes of " : "No home is kept for ");
    text_add_escaped(&text, shown);
    vec_each (name, &removed) {
        text_add(&text, name == removed.items ? ": " : ", ");
        text_add_escaped(&text, *name);
    }
    puts(text.data);
    return 0;
}
