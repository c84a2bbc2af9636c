/*
 * agentjail doctor. Each check starts a real box that needs the feature, so a verdict cannot differ
 * from what a run would meet, and a fix is the one that the run would print.
 */
#include <string.h>
#include <unistd.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "init/file_rules.h"
#include "tools/trial.h"

/* A trial is another agentjail, so its error arrives as the text that it printed. */
#define FIX "\n  fix: "

enum outcome {
    OUTCOME_OK,
    OUTCOME_MISSING, /* boxes start without it */
    OUTCOME_FAILED,
    OUTCOME_UNTRIED,
};

struct check {
    const char *name;
    const char *gives;
    const char *options; /* of the trial, for an optional feature */
    enum outcome outcome;
    char *problem;
    char *fix;
};

enum {
    CHECK_BOX,
    CHECK_SETTINGS,
    CHECK_LANDLOCK,
};

static struct check checks[] = {
    [CHECK_BOX] = {.name = "box", .gives = "namespaces, seccomp and the gateway"},
    [CHECK_SETTINGS] = {.name = "settings", .gives = "your policy files, and the system's"},
    [CHECK_LANDLOCK] = {.name = "landlock", .gives = "a second wall around files"},
    {.name = "bpf", .gives = "the kernel's connect hook", .options = "--bpf require"},
    {.name = "pids", .gives = "--pids", .options = "--pids 256"},
    {.name = "memory", .gives = "--memory, through a delegated cgroup", .options = "--memory 512M"},
    {.name = "cpus", .gives = "--cpus, through a delegated cgroup", .options = "--cpus 1"},
    {.name = "review", .gives = "--review, through overlayfs", .options = "--review"},
    {.name = "tier", .gives = "--tier gvisor, through runsc", .options = "--tier gvisor"},
};

static const char *const outcome_names[] = {"ok", "missing", "failed", "untried"};

static void fail(struct check *check, enum outcome outcome, const struct text *complaint)
{
    const char *said =
        string_after(text_string(complaint), "agentjail: ") ?: text_string(complaint);
    const char *fix = strstr(said, FIX);

    check->outcome = outcome;
    check->problem = xstrndup(said, fix ? (size_t)(fix - said) : strlen(said));
    check->fix = fix ? xstrdup(fix + strlen(FIX)) : NULL;
}

static void run_check(struct check *check)
{
    autotext struct text complaint = {0};

    if (check == &checks[CHECK_BOX]) {
        if (!trial_box("", &complaint))
            fail(check, OUTCOME_FAILED, &complaint);
    } else if (check == &checks[CHECK_SETTINGS]) {
        if (!trial_settings(&complaint))
            fail(check, OUTCOME_FAILED, &complaint);
    } else if (check == &checks[CHECK_LANDLOCK]) {
        text_add(&complaint, "this kernel has no Landlock, or only its first version" FIX
                             "boot Linux 5.19 or later, with landlock in the lsm= option");
        if (landlock_abi() < LANDLOCK_ABI_FILES)
            fail(check, OUTCOME_MISSING, &complaint);
    } else if (checks[CHECK_BOX].outcome != OUTCOME_OK) {
        check->outcome = OUTCOME_UNTRIED;
    } else if (!trial_box(check->options, &complaint)) {
        fail(check, OUTCOME_MISSING, &complaint);
    }
}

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

static void print_text(bool usable)
{
    static const enum style styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_FAINT};
    struct columns table = {.width = isatty(STDOUT_FILENO) ? stdout_width() : 0};

    for (struct check *check = checks; check < checks + ARRAY_LEN(checks); check++) {
        columns_row(&table, styles[check->outcome], outcome_names[check->outcome], check->name,
                    check->gives);
        add_lines(&table, "", check->problem);
        add_lines(&table, "fix: ", check->fix);
    }
    columns_line(&table, STYLE_PLAIN, "%s", "");
    columns_line(&table, STYLE_HEADING, "%s", usable ? "A box can start." : "No box can start.");
    columns_print(&table);
}

static void print_json(bool usable)
{
    autotext struct text json = {0};

    text_printf(&json, "{\"ok\": %s, \"checks\": [", usable ? "true" : "false");
    for (struct check *check = checks; check < checks + ARRAY_LEN(checks); check++) {
        text_printf(&json, "%s\n  {\"name\": \"%s\", \"status\": \"%s\", \"problem\": ",
                    check == checks ? "" : ",", check->name, outcome_names[check->outcome]);
        text_add_json(&json, check->problem ? string_trim(check->problem) : NULL);
        text_add(&json, ", \"fix\": ");
        text_add_json(&json, check->fix ? string_trim(check->fix) : NULL);
        text_add(&json, "}");
    }
    text_add(&json, "]}\n");
    stdout_write(&json);
}

int command_doctor(const struct args *args)
{
    bool usable = true;

    trial_open();
    for (struct check *check = checks; check < checks + ARRAY_LEN(checks); check++) {
        run_check(check);
        usable &= check->outcome != OUTCOME_FAILED;
    }
    trial_close();
    (args->json ? print_json : print_text)(usable);
    return usable ? 0 : 1;
}
