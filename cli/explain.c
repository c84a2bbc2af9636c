/* SPDX-License-Identifier: MIT */
/* agentjail explain: prints the plan that a run with the same arguments would carry out. */
#include <string.h>

#include "base/columns.h"
#include "base/table.h"
#include "cli/commands.h"
#include "host/places.h"
#include "plan/layout.h"
#include "plan/session.h"
#include "plan/survey.h"
#include "policy/options.h"
#include "tiers/select.h"
#include "tools/jsontext.h"
#include "tools/perimeter/describe.h"

static const struct {
    const char *key;
    const char *title;
    const char *if_empty; /* NULL leaves an empty section out */
} sections[SECTION_COUNT] = {
    [SECTION_NETWORK] = {"network", "Network: all else is refused", "nothing is allowed"},
    [SECTION_REFUSED] = {"refused", "Refused, whatever allows it", NULL},
    [SECTION_CREDENTIALS] = {"credentials", "Credentials", "none"},
    [SECTION_WRITABLE] = {"writable", "Writable", "nothing"},
    [SECTION_READABLE] = {"readable", "Read-only", NULL},
    [SECTION_PRIVATE] = {"private", "The box's own, apart from the host's", NULL},
    [SECTION_HELD] = {"held", "Held until `agentjail apply --held`", NULL},
    [SECTION_PROTECTED] = {"protected", "Write-protected", NULL},
    [SECTION_HIDDEN] = {"hidden", "Hidden", NULL},
    [SECTION_LEFT_OUT] = {"left_out", "Left out", NULL},
    [SECTION_WATCHED] = {"watched", "Writable, but a change is named at exit", NULL},
    [SECTION_VARIABLES] = {"variables", "Variables", NULL},
    [SECTION_SETTINGS] = {"settings", "Settings", NULL},
};

/* Facts that are printed together: those with one risk, or routine ones of one kind and file. */
struct group {
    VEC(const struct fact *) facts;
};

static char *short_name(const struct fact *fact, const char *workspace)
{
    if (*fact->what != '/')
        return xstrdup(fact->what);
    return places_abbreviate(fact->what, string_equal(fact->what, workspace) ? NULL : workspace);
}

static char *routine_label(const struct fact *fact)
{
    return xasprintf("%s%s%.*s", fact->detail ? fact->detail : "", fact->detail ? ", " : "",
                     (int)strcspn(fact->origin, ":"), fact->origin);
}

static void add_routine(struct columns *table, const struct group *group, const char *workspace)
{
    autofree char *label = routine_label(group->facts.items[0]);
    autotext struct text names = {0};

    vec_each (fact, &group->facts) {
        autofree char *name = short_name(*fact, workspace);
        text_printf(&names, "%s ", name);
    }
    columns_line(table, STYLE_FAINT, "  %s (%s)", names.data, label);
}

static void add_group(struct columns *table, const struct group *group, const char *workspace)
{
    const char *risk = group->facts.items[0]->risk;

    vec_each (item, &group->facts) {
        const struct fact *fact = *item;
        autofree char *name = short_name(fact, workspace);
        autofree char *marked = xasprintf("%c %s", risk ? '!' : ' ', name);

        columns_row(table, risk ? STYLE_WARNING : STYLE_PLAIN, marked, fact->detail, fact->origin);
        if (fact->note)
            columns_line(table, STYLE_FAINT, "    %s", fact->note);
        if (fact->fix)
            columns_line(table, STYLE_FAINT, "    Fix: %s", fact->fix);
    }
    if (risk)
        columns_line(table, STYLE_PLAIN, "    Risk: %s", risk);
}

static void print_section(const struct perimeter *perimeter, enum section section)
{
    const char *workspace = perimeter->plan->policy->workspace;
    struct columns table = {.width = stdout_width()};
    VEC(struct group *) groups = {0};
    struct table by_key = {0};

    if (perimeter->sections[section].count == 0 && !sections[section].if_empty)
        return;
    columns_line(&table, STYLE_PLAIN, "%s", "");
    columns_line(&table, STYLE_HEADING, "%s", sections[section].title);
    if (perimeter->sections[section].count == 0)
        columns_line(&table, STYLE_PLAIN, "  %s", sections[section].if_empty);
    vec_each (fact, &perimeter->sections[section]) {
        autofree char *key = fact->routine ? routine_label(fact) : xstrdup(fact->risk ?: "");
        struct group *group = table_get_string(&by_key, key);

        if (!group) {
            group = xcalloc(1, sizeof(*group));
            table_put_string(&by_key, key, group);
            vec_push(&groups, group);
        }
        vec_push(&group->facts, fact);
    }
    vec_each (group, &groups)
        if (!(*group)->facts.items[0]->routine)
            add_group(&table, *group, workspace);
    vec_each (group, &groups) {
        if ((*group)->facts.items[0]->routine)
            add_routine(&table, *group, workspace);
        release_memory(&(*group)->facts.items);
        release_memory(group);
    }
    columns_print(&table);
    table_free(&by_key, NULL);
    release_memory(&groups.items);
}

static void print_text(const struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;
    struct columns table = {.width = stdout_width()};
    autofree char *workspace = places_abbreviate(policy->workspace, NULL);
    size_t risks = 0;

    for (size_t i = 0; i < SECTION_COUNT; i++)
        vec_each (fact, &perimeter->sections[i])
            risks += fact->risk != NULL;
    autofree char *count = risks ? xasprintf("%zu, marked with !", risks) : xstrdup("none flagged");
    if (policy->command)
        columns_row(&table, STYLE_PLAIN, "Command", policy->command[0]);
    columns_row(&table, STYLE_PLAIN, "Workspace", workspace);
    columns_row(&table, STYLE_PLAIN, "Profile", policy->profile ?: "none");
    columns_row(&table, risks ? STYLE_WARNING : STYLE_PLAIN, "Risks", count);
    columns_print(&table);
    for (enum section section = 0; section < SECTION_COUNT; section++)
        print_section(perimeter, section);
}

static void print_json(const struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;
    json_t *all =
        json_pack("{si so so s[]}", "format", 1, "workspace", jsontext_string(policy->workspace),
                  "profile", jsontext_string(policy->profile), "command");

    for (char **word = policy->command; word && *word; word++)
        json_array_append_new(json_object_get(all, "command"), jsontext_string(*word));
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        json_t *facts = json_array();

        vec_each (fact, &perimeter->sections[i])
            json_array_append_new(
                facts,
                json_pack("{so so so so so so}", "what", jsontext_string(fact->what), "detail",
                          jsontext_string(fact->detail), "origin", jsontext_string(fact->origin),
                          "risk", jsontext_string(fact->risk), "note", jsontext_string(fact->note),
                          "fix", jsontext_string(fact->fix)));
        json_object_set_new(all, sections[i].key, facts);
    }
    jsontext_print(all, JSON_INDENT(2));
}

int command_explain(const struct args *args)
{
    static struct perimeter perimeter;
    static struct arguments arguments;

    arguments = policy_split_arguments(args->rest.items);
    const struct policy *policy = session_policy(&arguments);
    const struct plan *plan =
        layout_plan((struct layout_inputs){policy, &tier_select(policy)->plan, "", NULL});
    survey_close();
    describe_plan(plan, &perimeter);
    (args->json ? print_json : print_text)(&perimeter);
    return 0;
}
