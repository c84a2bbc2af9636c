/* agentjail trust: the file is read once, so what is approved is exactly what was shown. */
#include "policy/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "cli/commands.h"
#include "cli/runs.h"
#include "cli/table.h"
#include "policy/options.h"
#include "policy/source.h"
#include "policy/syntax.h"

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
    struct text_table table = {0};
    struct table known = {0};

    if (file_read(AT_FDCWD, record, SYNTAX_MAX_FILE, &approved))
        before = split_lines(&approved);
    vec_each (line, &before)
        table_put_string(&known, *line, *line);
    table_line(&table, STYLE_HEADING, "%s/%s", workspace, TRUST_FILE);
    for (size_t i = 0; i < now.count; i++) {
        bool is_new = before.count > 0 && !table_get_string(&known, now.items[i]);
        const char *line = string_trim(now.items[i]);

        if (*line)
            table_line(&table, is_new ? STYLE_WARNING : STYLE_PLAIN, "%c%4zu  %s",
                       is_new ? '+' : ' ', i + 1, line);
    }
    table_print(&table);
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
        die("%s", error.text);
    vec_each (line, &parsed) {
        if (!trust_permits(line, &error) || !policy_apply(&trial, *line, &error))
            die("%s", error.text);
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

static void record(const char *workspace, const struct text *contents)
{
    autofree char *path = trust_record(workspace);
    autofree char *parent = path_parent(path);
    autoclose int folder =
        file_make_folders(parent, 0700) ? open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (folder < 0 || !file_replace(folder, path_name(path), contents, 0600))
        die_errno("cannot record the approval in %s", parent);
}

static int finish(const char *outcome, int status)
{
    struct text_table table = {0};

    table_line(&table, STYLE_PLAIN, "%s", outcome);
    table_print(&table);
    return status;
}

static int approve(const char *workspace)
{
    autotext struct text contents = {0};
    struct error error;

    if (!trust_read(workspace, &contents, &error)) {
        if (*error.text)
            die("%s", error.text);
        die("there is no %s in %s", TRUST_FILE, workspace);
    }
    show(workspace, &contents);
    check(workspace, &contents);
    if (trust_covers(workspace, &contents))
        return finish("Already trusted.", 0);
    if (!confirmed())
        return finish("Not trusted.", 1);
    record(workspace, &contents);
    return finish("Trusted, until the file changes or you run `agentjail trust --revoke`.", 0);
}

static int withdraw(const char *workspace)
{
    autofree char *path = trust_record(workspace);

    if (unlink(path) == 0)
        return finish("No longer trusted: only its deny, hide and protect lines apply.", 0);
    if (errno != ENOENT)
        die_errno("cannot remove %s", path);
    return finish("Nothing was trusted in this workspace.", 0);
}

int command_trust(char **argv)
{
    const char *named = NULL;
    bool revoking = false;

    for (; *argv; argv++) {
        if (string_equal(*argv, "--revoke"))
            revoking = true;
        else if (string_equal(*argv, "--workspace") && argv[1])
            named = *++argv;
        else if (!(named = string_after(*argv, "--workspace=")))
            die("trust takes only --revoke and --workspace DIR, not \"%s\"", *argv);
    }
    return (revoking ? withdraw : approve)(runs_workspace(named));
}
