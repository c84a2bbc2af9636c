/* SPDX-License-Identifier: MIT */
/* agentjail doctor */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "tools/jsontext.h"
#include "tools/trial.h"

static const struct {
    const char *name;
    enum style style;
} outcomes[] = {
    [TRIAL_OK] = {"ok", STYLE_GOOD},
    [TRIAL_MISSING] = {"missing", STYLE_WARNING},
    [TRIAL_FAILED] = {"failed", STYLE_BAD},
    [TRIAL_UNTRIED] = {"untried", STYLE_FAINT},
};

/* A fix is not wrapped, so that it can be pasted. */
static void add_lines(struct columns *table, const char *label, char *lines_of_text)
{
    int indent = (int)strlen(label);

    for (char *line; (line = strsep(&lines_of_text, "\n")); label = "") {
        if (!*string_trim(line))
            continue;
        columns_line(table, STYLE_PLAIN, "    %-*s%s", indent, label, string_trim(line));
        table->rows.items[table->rows.count - 1].unbroken = indent > 0;
    }
}

static const char *verdict(const trials *all, bool usable)
{
    vec_each (trial, all)
        if (trial->outcome == TRIAL_FAILED && !string_equal(trial->name, TRIAL_PROC))
            return "No box can start.";
    return usable ? "A box can start." : "A box can start only with --proc host.";
}

static void print_text(const trials *all, bool usable)
{
    struct columns table = {.width = isatty(STDOUT_FILENO) ? stdout_width() : 0};

    vec_each (trial, all) {
        columns_row(&table, outcomes[trial->outcome].style, outcomes[trial->outcome].name,
                    trial->name, trial->gives);
        add_lines(&table, "", trial->error.what);
        add_lines(&table, "fix: ", trial->error.fix);
    }
    columns_line(&table, STYLE_PLAIN, "%s", "");
    columns_line(&table, STYLE_HEADING, "%s", verdict(all, usable));
    columns_print(&table);
}

static void print_json(const trials *all, bool usable)
{
    json_t *checks = json_array();

    vec_each (trial, all) {
        const struct error *error = &trial->error;

        json_array_append_new(checks,
                              json_pack("{ss ss so so}", "name", trial->name, "status",
                                        outcomes[trial->outcome].name, "problem",
                                        jsontext_string(*error->what ? error->what : NULL), "fix",
                                        jsontext_string(*error->fix ? error->fix : NULL)));
    }
    jsontext_print(json_pack("{sb so}", "ok", usable, "checks", checks), JSON_INDENT(2));
}

int command_doctor(const struct args *args)
{
    trials all = trial_run_all();
    bool usable = true;

    vec_each (trial, &all)
        usable &= trial->outcome != TRIAL_FAILED;
    (args->json ? print_json : print_text)(&all, usable);
    free(all.items);
    return usable ? 0 : 1;
}
