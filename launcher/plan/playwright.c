/* SPDX-License-Identifier: MIT */
/*
 * Each browser is mounted by itself. Playwright's MCP server keeps its profiles, with the user's
 * cookies, in the same folder, and the box must be able to install another version there.
 */
#include "plan/playwright.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/exposure.h"

#define VARIABLE "PLAYWRIGHT_BROWSERS_PATH"

enum {
    MAX_BROWSERS = 64,
};

static bool is_browser(const char *name)
{
    return fnmatch("@(chromium|firefox|webkit|ffmpeg)*-+([0-9])", name, FNM_EXTMATCH) == 0;
}

void playwright_plan(struct plan *plan)
{
    const char *chosen = plan_get(plan, VARIABLE);

    /* "0" and a relative path both lead into the project. */
    if (chosen && *chosen && *chosen != '/')
        return;
    bool is_chosen = chosen && *chosen;
    autofree char *spelled =
        places_expand(is_chosen ? chosen : "$XDG_CACHE_HOME/ms-playwright", "/");
    autofree char *folder = exposure_place(plan, "/", spelled);
    /* The box has the default cache folder, wherever the user's is. */
    autofree char *place = is_chosen || plan_get(plan, "XDG_CACHE_HOME")
                               ? xstrdup(folder)
                               : path_join(plan->home, ".cache/ms-playwright");
    autodir DIR *listing =
        !plan_shows(plan, place) && path_exists(folder) ? host_list(folder, HOST_CONTAINED) : NULL;
    unsigned shown = 0;

    for (const struct dirent *entry;
         listing && shown < MAX_BROWSERS && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);
        autofree char *target = path_join(place, entry->d_name);

        shown +=
            is_browser(entry->d_name) && exposure_show(plan, path, target, FOR_TOOLCHAIN, NULL);
    }
    /* It would try to delete them, since the record of which projects use them is left out. */
    if (shown > 0)
        plan_set(plan, "PLAYWRIGHT_SKIP_BROWSER_GC", "1", NULL);
}
