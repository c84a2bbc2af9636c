#include "review/work_tree_git.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/host.h"
#include "plan/confined_program.h"

enum {
    LIMIT_MS = 5000,
    LIMIT_BYTES = 16 << 20,
};

static bool run(const char *tree, const char *const *words, struct text *output, bool confined)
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
    static const char *const passed[] = {"HOME=", "PATH=", "XDG_CONFIG_HOME="};
    autofree char *program = host_find_program("git", NULL);
    VEC(const char *) argv = {0};
    VEC(char *) environment = {0};
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(first); i++)
        vec_push(&argv, first[i]);
    do
        vec_push(&argv, *words);
    while (*words++);
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_LEN(passed); i++)
            if (string_after(*variable, passed[i]))
                vec_push(&environment, *variable);
    vec_push(&environment, NULL);
    struct child child = {.path = program,
                          .argv = argv.items,
                          .environment = environment.items,
                          .folder = tree,
                          .output = output,
                          .errors = confined ? NULL : output,
                          .limit = LIMIT_BYTES,
                          .milliseconds = confined ? LIMIT_MS : 0};
    bool done = program && (confined ? confined_program_run(child, READS_EVERYTHING, &error)
                                     : child_run(&child, &error)) == 0;
    free(argv.items);
    free(environment.items);
    return done;
}

bool work_tree_git_read(const char *tree, const char *const *words, struct text *output)
{
    return run(tree, words, output, true);
}

char *work_tree_git_id(const char *tree, const char *const *words)
{
    autotext struct text output = {0};

    if (!run(tree, words, &output, true))
        return NULL;
    return xstrndup(text_string(&output), strspn(text_string(&output), "0123456789abcdef"));
}

bool work_tree_git_write(const char *tree, const char *const *words, struct text *output)
{
    return run(tree, words, output, false);
}
