/* SPDX-License-Identifier: MIT */
/* agentjail reset */
#include "base/columns.h"
#include "cli/commands.h"
#include "cli/stored.h"
#include "host/places.h"
#include "supervisor/home/home_store.h"
#include "tools/log/runs.h"

static void announce(const char *workspace)
{
    static stored_list homes;
    __attribute__((cleanup(strings_free))) strings rows = {0};

    homes = stored_find_homes(workspace);
    vec_each (home, &homes) {
        autofree char *place = places_abbreviate(home->path, NULL);
        autofree char *size = stored_size_text(home->bytes);

        vec_push(&rows, xasprintf("%s  %s  %s", home->name, size, place));
    }
    if (rows.count > 0)
        report_rows(error_of("about to delete these homes, with their conversations and caches:"),
                    &rows);
}

int command_reset(const struct args *args)
{
    __attribute__((cleanup(strings_free))) strings removed = {0};
    struct error error;
    const char *workspace = runs_workspace(args->workspace);
    autofree char *shown = places_abbreviate(workspace, NULL);
    autotext struct text text = {0};

    announce(workspace);
    if (!home_store_remove(workspace, &removed, &error))
        die_error(&error);
    text_add(&text, removed.count > 0 ? "Deleted the kept homes of " : "No home is kept for ");
    text_add(&text, shown);
    vec_each (name, &removed)
        text_printf(&text, "%s %s", name == removed.items ? ":" : ",", *name);
    stdout_line("%s", text.data);
    return 0;
}
