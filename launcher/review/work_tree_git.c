/* SPDX-License-Identifier: MIT */
#include "review/work_tree_git.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/command.h"
#include "host/host.h"
#include "plan/confined_program.h"

enum {
    LIMIT_MS = 5000,
    LIMIT_BYTES = 16 << 20,
    LONG_LIMIT_MS = 3600 * 1000,
    LONG_LIMIT_BYTES = 1 << 30,
};

/* A git that reads and one that writes must get the same file, or the first misses filters. */
static char *users_settings(void)
{
    const char *file = getenv("GIT_CONFIG_GLOBAL");

    return file && *file == '/' && host_trusts(file, HOST_TRUSTED, NULL)
               ? xasprintf("GIT_CONFIG_GLOBAL=%s", file)
               : NULL;
}

/* `child` has the outputs and the limits. */
static int run(struct git_call call, struct child child, struct error *error)
{
    static const char *const first[] = {
        "git",
        "--literal-pathspecs",
        "--no-replace-objects",
        "-c",
        "core.fsmonitor=",
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "index.threads=1",
    };
    static const char *const passed[] = {"HOME=",
                                         "PATH=",
                                         "XDG_CONFIG_HOME=",
                                         "GIT_AUTHOR_NAME=",
                                         "GIT_AUTHOR_EMAIL=",
                                         "GIT_COMMITTER_NAME=",
                                         "GIT_COMMITTER_EMAIL="};
    autofree char *settings = users_settings();
    autofree char *program = host_find_program("git", NULL);
    VEC(const char *) argv = {0};
    VEC(char *) environment = {0};
    const char *const *words = call.words;
    /* git finds its helpers, such as git-lfs, on PATH, and may run in a folder that a box wrote. */
    __attribute__((cleanup(strings_free))) strings scrubbed =
        call.writes ? host_command_environment() : (strings){0};

    for (size_t i = 0; i < ARRAY_LEN(first); i++)
        vec_push(&argv, first[i]);
    do
        vec_push(&argv, *words);
    while (*words++);
    for (char **variable = scrubbed.items ?: environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_LEN(passed); i++)
            if (string_after(*variable, passed[i]))
                vec_push(&environment, *variable);
    if (settings)
        vec_push(&environment, settings);
    for (const char *const *variable = call.variables; variable && *variable; variable++)
        vec_push(&environment, (char *)*variable);
    vec_push(&environment, NULL);
    child.path = program;
    child.argv = argv.items;
    child.environment = environment.items;
    child.folder = call.folder;
    child.input = call.input ? text_string(call.input) : NULL;
    child.input_length = call.input ? call.input->length : 0;
    error_set(error, "is not on PATH");
    int status = !program      ? -1
                 : call.writes ? child_run(&child, error)
                               : confined_program_run(child, READS_EVERYTHING, error);
    free(argv.items);
    free(environment.items);
    return status;
}

bool work_tree_git_read(const char *tree, const char *const *words, struct text *output)
{
    struct error error;

    return run((struct git_call){.folder = tree, .words = words},
               (struct child){.output = output, .limit = LIMIT_BYTES, .milliseconds = LIMIT_MS},
               &error) == 0;
}

char *work_tree_git_id(const char *tree, const char *const *words)
{
    autotext struct text output = {0};

    if (!work_tree_git_read(tree, words, &output))
        return NULL;
    return xstrndup(text_string(&output), strspn(text_string(&output), "0123456789abcdef"));
}

bool work_tree_git_write(const char *tree, const char *const *words, struct text *output)
{
    struct error error;

    return run((struct git_call){.folder = tree, .words = words, .writes = true},
               (struct child){.output = output, .errors = output, .limit = LIMIT_BYTES},
               &error) == 0;
}

int work_tree_git_run(struct git_call call, struct text *output, struct error *error)
{
    autotext struct text messages = {0};
    struct error cause;
    int status = run(call,
                     (struct child){.output = output,
                                    .errors = &messages,
                                    .limit = LONG_LIMIT_BYTES,
                                    .milliseconds = LONG_LIMIT_MS},
                     &cause);

    if (status < 0)
        error_set(error, "git %s", cause.what);
    else if (status > 0)
        error_set(error, "git failed: %s",
                  messages.data ? string_trim(messages.data) : "no message");
    return status;
}
