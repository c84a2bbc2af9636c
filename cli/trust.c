/* SPDX-License-Identifier: MIT */
/* agentjail trust */
#include "policy/trust.h"

#include <stdio.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "cli/confirm.h"
#include "tools/approval.h"
#include "tools/log/runs.h"

static void print_lines(const char *heading, const approval_lines *list)
{
    struct columns table = {0};

    columns_line(&table, STYLE_HEADING, "%s", heading);
    vec_each (line, list) {
        autofree char *number = line->number ? xasprintf("%4zu ", line->number) : NULL;

        columns_line(&table, line->is_new ? STYLE_WARNING : STYLE_PLAIN, "%c%s %s",
                     line->is_new ? '+' : ' ', number ?: "", line->text);
    }
    columns_print(&table);
}

static int approve(const char *workspace)
{
    static struct approval approval;
    autofree char *path = xasprintf("%s/%s", workspace, TRUST_FILE);

    approval.workspace = workspace;
    approval_read_policy(&approval);
    if (approval.has_policy) {
        print_lines(path, &approval.lines);
        approval_check_policy(&approval);
    }
    approval_read_claims(&approval);
    if (approval.claims.count > 0)
        print_lines("With an agent's own sandbox on, a box runs under --seccomp nested and can "
                    "drop protective mounts",
                    &approval.claims);
    else if (!approval.has_policy)
        die("there is no %s in %s, and no agent's sandbox setting", TRUST_FILE, workspace);

    if (approval_is_recorded(&approval)) {
        puts("Already trusted.");
        return 0;
    }
    if (confirm_can_ask() && !confirm_ask("Apply these lines to every run in this workspace?")) {
        puts("Not trusted.");
        return 1;
    }
    approval_record(&approval);
    puts("Trusted, until what is shown changes or you run `agentjail trust --revoke`.");
    return 0;
}

static int withdraw(const char *workspace)
{
    bool had_claims = approval_revoke_claims(workspace);

    if (approval_revoke_policy(workspace))
        puts("No longer trusted: only its deny, hide and protect lines apply.");
    else
        puts(had_claims ? "No longer trusted." : "Nothing was trusted in this workspace.");
    return 0;
}

int command_trust(const struct args *args)
{
    return (args->revoke ? withdraw : approve)(runs_workspace(args->workspace));
}
