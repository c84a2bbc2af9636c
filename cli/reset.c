/* agentjail reset */
#include "base/columns.h"
#include "cli/commands.h"
#include "host/places.h"
#include "supervisor/home/home_store.h"
#include "tools/log/runs.h"

int command_reset(const struct args *args)
{
    __attribute__((cleanup(strings_free))) strings removed = {0};
    struct error error;
    const char *workspace = runs_workspace(args->workspace);
    autofree char *shown = places_abbreviate(workspace, NULL);
    autotext struct text text = {0};

    if (!home_store_remove(workspace, &removed, &error))
        die_error(&error);
    text_add(&text, removed.count > 0 ? "Deleted the kept homes of " : "No home is kept for ");
    text_add(&text, shown);
    vec_each (name, &removed)
        text_printf(&text, "%s %s", name == removed.items ? ":" : ",", *name);
    stdout_line("%s", text.data);
    return 0;
}
