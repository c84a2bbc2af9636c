/* agentjail trust: the file is read once, so what is approved is exactly what was shown. */
#include "policy/trust.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "cli/commands.h"
#include "host/host.h"
#include "policy/apply.h"
#include "policy/load.h"
#include "policy/options.h"
#include "policy/source.h"
#include "policy/syntax.h"
#include "policy/values.h"
#include "tools/log/runs.h"

static strings split_lines(const struct text *contents)
{
    strings found = {0};

    syntax_split(text_string(contents), contents->length, &found);
    vec_each (line, &found)
        for (char *tab = *line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
    return found;
}

/* Lines that the last approved copy lacks are marked. Blank ones, which could push others off the
   screen, are left out. */
static void show(const char *workspace, const struct text *contents)
{
    __attribute__((cleanup(strings_free))) strings now = split_lines(contents);
    __attribute__((cleanup(strings_free))) strings before = {0};
    autofree char *record = trust_record(workspace);
    autotext struct text approved = {0};
    struct columns table = {0};
    struct table known = {0};

    if (host_read(record, HOST_CONTAINED, SYNTAX_MAX_FILE, &approved))
        before = split_lines(&approved);
    vec_each (line, &before)
        table_put_string(&known, *line, *line);
    columns_line(&table, STYLE_HEADING, "%s/%s", workspace, TRUST_FILE);
    for (size_t i = 0; i < now.count; i++) {
        bool is_new = before.count > 0 && !table_get_string(&known, now.items[i]);
        const char *line = string_trim(now.items[i]);

        if (*line)
            columns_line(&table, is_new ? STYLE_WARNING : STYLE_PLAIN, "%c%4zu  %s",
                         is_new ? '+' : ' ', i + 1, line);
    }
    columns_print(&table);
    table_free(&known, NULL);
}

/* A file that would stop every run is not worth approving. */
static void check(const char *workspace, const struct text *contents)
{
    static struct policy trial;
    static lines parsed;
    struct error error;

    trial.workspace = xstrdup(workspace);
    trial.folder = xstrdup(workspace);
    if (!source_parse(contents, TRUST_FILE, LAYER_PROJECT, &parsed, &error))
        die_error(&error);
    vec_each (line, &parsed) {
        if (!trust_permits(line, &error) || !policy_apply(&trial, *line, &error))
            die_error(&error);
    }
}

static bool confirmed(void)
{
    char answer[16];

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return true;
    fputs("Apply these lines to every run in this workspace? [y/N] ", stdout);
    fflush(stdout);
    if (!fgets(answer, sizeof(answer), stdin))
        return false;
    const char *word = string_trim(answer);
    return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0;
}

static void record(const char *path, const struct text *contents)
{
    autofree char *parent = path_parent(path);
    autoclose int folder = host_make_folder(parent);

    if (folder < 0 || !file_replace(folder, path_name(path), contents, 0600))
        die_errno("cannot record the approval in %s", parent);
}

static int finish(const char *outcome, int status)
{
    struct columns table = {0};

    columns_line(&table, STYLE_PLAIN, "%s", outcome);
    columns_print(&table);
    return status;
}

/* What the project's settings say of each agent's own sandbox. */
static strings find_claims(const char *workspace)
{
    static VEC(struct policy *) loaded; /* a policy lasts as long as the process */
    __attribute__((cleanup(strings_free))) strings profiles = {0};
    autofree char *names = source_list("profiles", "profiles", "");
    strings claims = {0};

    values_split_words(names, &profiles);
    vec_each (profile, &profiles) {
        struct policy *policy = vec_push(&loaded, policy_load_claims(*profile, workspace));

        vec_each (claim, &policy->sandbox_claims)
            if (!strings_contain(&claims, *claim))
                vec_push(&claims, xstrdup(*claim));
    }
    return claims;
}

/* Shows the claims, and appends to `fresh` those that are not approved. False if there are none. */
static bool show_claims(const char *workspace, struct text *fresh)
{
    __attribute__((cleanup(strings_free))) strings claims = find_claims(workspace);
    struct columns table = {0};

    if (claims.count > 0)
        columns_line(
            &table, STYLE_HEADING, "%s",
            "With an agent's own sandbox on, a box runs under --seccomp nested and can drop "
            "protective mounts");
    vec_each (claim, &claims) {
        bool is_new = !trust_covers_claim(workspace, *claim);

        columns_line(&table, is_new ? STYLE_WARNING : STYLE_PLAIN, "%c %s", is_new ? '+' : ' ',
                     *claim);
        if (is_new)
            text_printf(fresh, "%s\n", *claim);
    }
    columns_print(&table);
    return claims.count > 0;
}

static int approve(const char *workspace)
{
    autofree char *policy_path = trust_record(workspace);
    autofree char *claims_path = trust_claims_record(workspace);
    autotext struct text contents = {0};
    autotext struct text claims = {0};
    struct error error;
    bool has_policy = trust_read(workspace, &contents, &error);

    if (!has_policy && *error.what)
        die_error(&error);
    if (has_policy) {
        show(workspace, &contents);
        check(workspace, &contents);
    }
    if (!show_claims(workspace, &claims) && !has_policy)
        die("there is no %s in %s, and no agent's sandbox setting", TRUST_FILE, workspace);
    if (claims.length == 0 && (!has_policy || trust_covers(workspace, &contents)))
        return finish("Already trusted.", 0);
    if (!confirmed())
        return finish("Not trusted.", 1);
    if (has_policy)
        record(policy_path, &contents);
    if (claims.length > 0) {
        /* Claims that were approved from another folder of the workspace stay approved. */
        if (!host_read(claims_path, HOST_CONTAINED, SYNTAX_MAX_FILE, &claims) && errno != ENOENT)
            die_errno("cannot read %s", claims_path);
        record(claims_path, &claims);
    }
    return finish("Trusted, until what is shown changes or you run `agentjail trust --revoke`.", 0);
}

static bool remove_record(const char *path)
{
    if (unlink(path) == 0)
        return true;
    if (errno != ENOENT)
        die_errno("cannot remove %s", path);
    return false;
}

static int withdraw(const char *workspace)
{
    autofree char *policy_path = trust_record(workspace);
    autofree char *claims_path = trust_claims_record(workspace);
    bool had_claims = remove_record(claims_path);

    if (remove_record(policy_path))
        return finish("No longer trusted: only its deny, hide and protect lines apply.", 0);
    return finish(had_claims ? "No longer trusted." : "Nothing was trusted in this workspace.", 0);
}

int command_trust(const struct args *args)
{
    return (args->revoke ? withdraw : approve)(runs_workspace(args->workspace));
}
