/* SPDX-License-Identifier: MIT */
#include "plan/terminal_files.h"

#include <stdlib.h>
#include <string.h>

#include "plan/desktop_plan.h"
#include "plan/exposure.h"
#include "policy/difference.h"

enum {
    MAX_FOLDERS = 16,
};

static void show(struct plan *plan, const char *folder, const char *name)
{
    autofree char *path = exposure_place(plan, folder, name);

    if (!plan_shows(plan, path))
        exposure_show(plan, path, path, FOR_TOOLCHAIN, NULL);
}

/* A terminal that was installed by hand, such as kitty, keeps its description beside itself. */
static void show_descriptions(struct plan *plan, const char *variable)
{
    autofree char *list = xstrdup(plan_get(plan, variable) ?: "");
    char *rest = list;

    for (unsigned count = 0; rest && count < MAX_FOLDERS; count++) {
        const char *folder = strsep(&rest, ":");

        if (*folder == '/')
            show(plan, "/", folder);
    }
}

static void list_what_stays_out(const struct plan *plan)
{
    static const char *const startup_files[] = {".bashrc", ".bash_profile", ".profile",
                                                ".zshrc",  ".zshenv",       ".config/fish"};
    static const char *const multiplexers[] = {"TMUX", "STY", "ZELLIJ"};

    for (size_t i = 0; i < ARRAY_LEN(startup_files); i++) {
        autofree char *path = path_join(plan->home, startup_files[i]);
        const struct mount *cover = plan_covering(plan, path);

        if (cover && cover->purpose == FOR_HOME && path_exists(path))
            difference_add(
                DIFFERENCE_LISTED, path,
                error_of("~/%s is left out, with its aliases and functions", startup_files[i]),
                "if it holds no secret, add --ro ~/%s", startup_files[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(multiplexers); i++)
        if (getenv(multiplexers[i]) && !plan_get(plan, multiplexers[i]))
            difference_add(
                DIFFERENCE_LISTED, multiplexers[i],
                error_of("%s is left out, as that session could run commands outside the box",
                         multiplexers[i]),
                "if a program only needs to know of it, add --env %s", multiplexers[i]);
}

void terminal_files_plan(struct plan *plan)
{
    const char *terminal = plan_get(plan, "TERM");
    const char *inputrc = plan_get(plan, "INPUTRC");

    show_descriptions(plan, "TERMINFO");
    show_descriptions(plan, "TERMINFO_DIRS");
    if (inputrc && *inputrc == '/')
        show(plan, "/", inputrc);
    if (terminal && !string_equal(terminal, "dumb")) {
        show(plan, plan->home, ".terminfo");
        show(plan, plan->home, ".inputrc");
    }
    desktop_plan(plan);
    /* Only `explain` prints the list. */
    if (!*plan->run_id)
        list_what_stays_out(plan);
}
