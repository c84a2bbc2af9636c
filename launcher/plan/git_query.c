/* SPDX-License-Identifier: MIT */
#include "plan/git_query.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/host.h"
#include "plan/confined_program.h"
#include "policy/difference.h"

enum {
    LIMIT_MS = 10000,
    LIMIT_BYTES = 4 << 20,
};

void git_query_wipe(struct git_answers *answers)
{
    text_free(&answers->remotes);
    text_free(&answers->listing);
    free(answers->values.items);
}

static bool run(const char *git, const char *workspace, const char *const *argv,
                struct text *output, struct error *error)
{
    static const char *const passed[] = {"HOME=", "PATH=", "XDG_CONFIG_HOME=", "GIT_CONFIG_"};
    autotext struct text errors = {0};
    VEC(char *) environment = {0};

    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_LEN(passed); i++)
            if (string_after(*variable, passed[i]))
                vec_push(&environment, *variable);
    vec_push(&environment, NULL);
    /* A text that grows leaves copies of its secrets behind. Untouched pages cost nothing. */
    text_reserve(output, LIMIT_BYTES);
    int status = confined_program_run((struct child){.path = git,
                                                     .argv = argv,
                                                     .environment = environment.items,
                                                     .folder = workspace,
                                                     .output = output,
                                                     .errors = &errors,
                                                     .limit = LIMIT_BYTES,
                                                     .milliseconds = LIMIT_MS},
                                      READS_EVERYTHING, error);
    free(environment.items);
    if (status < 0)
        return error_set_because(error, error, "git");
    const char *said = text_string(&errors);
    return status == 0 || error_set(error, "git says: %.*s", (int)strcspn(said, "\n"), said);
}

bool git_query(const char *git, const char *workspace, struct git_answers *answers,
               struct error *error)
{
    autotext struct text folder = {0};

    /* Given the folder's absolute path, git names each setting's file by one too. */
    if (!run(git, workspace, (const char *[]){"git", "rev-parse", "--absolute-git-dir", NULL},
             &folder, error))
        return false;
    autofree char *option =
        xasprintf("--git-dir=%.*s", (int)folder.length - 1, text_string(&folder));
    const char *remotes[] = {"git", option, "remote", "-v", NULL};
    const char *listing[] = {"git", option, "config", "-lz", "--show-scope", "--show-origin", NULL};

    if (!run(git, workspace, remotes, &answers->remotes, error) ||
        !run(git, workspace, listing, &answers->listing, error))
        return false;
    /* Each setting is "SCOPE\0ORIGIN\0KEY\nVALUE\0". */
    char *end = answers->listing.data + answers->listing.length;
    for (char *scope = answers->listing.data; scope < end && scope + strlen(scope) < end;) {
        bool in_repository = string_equal(scope, "local") || string_equal(scope, "worktree");
        char *origin = scope + strlen(scope) + 1;
        char *value = origin + strlen(origin) + 1;

        if (value > end)
            break;
        scope = value + strlen(value) + 1;
        const char *key = strsep(&value, "\n");
        vec_push(&answers->values, (struct git_value){key, value ?: "true", in_repository,
                                                      string_after(origin, "file:")});
    }
    return true;
}

const char *git_query_get(const struct git_answers *answers, const char *key)
{
    for (size_t i = answers->values.count; i-- > 0;)
        if (string_equal(answers->values.items[i].key, key))
            return answers->values.items[i].value;
    return NULL;
}

bool git_query_covers(const char *key, const char *section, const char *name, const char *url)
{
    const char *rest = string_after(key, section);
    const char *last = strrchr(key, '.');

    if (!rest || *rest != '.' || !string_equal(last + 1, name))
        return false;
    if (rest == last)
        return true;
    autofree char *pattern = xstrndup(rest + 1, (size_t)(last - rest - 1) - (last[-1] == '/'));
    return fnmatch(pattern, url, FNM_PATHNAME | FNM_LEADING_DIR | FNM_CASEFOLD) == 0;
}

bool git_query_includes(const char *workspace, const char *path)
{
    static struct text listing;
    autofree char *wanted = path_canonical(path);
    const char *previous = NULL;
    struct error error;

    if (!listing.data) {
        const char *argv[] = {"git", "config", "-lz", "--name-only", "--show-origin", NULL};
        autofree char *git = host_find_program("git", NULL);

        if (git && !run(git, workspace, argv, &listing, &error))
            difference_add(DIFFERENCE_WARNS, "includeIf",
                           error_of("git's includeIf settings are left out: %s", error.what),
                           "check that `git config -l` works in the workspace");
    }
    /* Each setting is "file:PATH\0KEY\0". */
    for (size_t at = 0; at < listing.length; at += strlen(text_string(&listing) + at) + 1) {
        const char *file = string_after(listing.data + at, "file:");

        if (!file || string_equal(file, previous))
            continue;
        autofree char *absolute = path_join(workspace, previous = file);
        autofree char *real = path_canonical(absolute);
        if (string_equal(real, wanted))
            return true;
    }
    return false;
}
