/* SPDX-License-Identifier: MIT */
#include "plan/remote_programs.h"

#include <stdlib.h>
#include <string.h>

#include "host/command.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/secret_value.h"

#define MOVE_FIX "move it out of the workspace and of every --rw path"

static strings files;   /* canonical, with the links on their way */
static strings folders; /* on PATH */

static void rely_on(const char *path, strings *list)
{
    autowalk struct path_walk walk = path_walk(path);

    vec_each (step, &walk.steps)
        if (step->target)
            vec_push(&files, xstrdup(step->path));
    vec_push(list, take_memory(&walk.path));
}

const char *remote_programs_exposed_by(const char *path)
{
    vec_each (file, &files)
        if (path_within(*file, path))
            return *file;
    vec_each (folder, &folders)
        if (path_within(*folder, path) || path_within(path, *folder))
            return *folder;
    return NULL;
}

static void require_trusted(const char *path, const char *setting)
{
    struct error error;

    if (path && !path_within(path, "/dev") && !host_trusts(path, HOST_TRUSTED, &error))
        die_with_fix(error_of("--push cannot use %s: %s", setting, error.what), MOVE_FIX);
    if (path)
        rely_on(path, &files);
}

/* A relative path starts at the root, where the command runs, and so misses the workspace. */
static void check_command(const char *command, const char *setting)
{
    static const char *const ends[] = {" \t\n;&|<>()`=!\"'", "\"", "'"};

    for (size_t i = 0; command && i < ARRAY_LEN(ends); i++) {
        autotext struct text copy = {0};

        text_add(&copy, command);
        for (char *rest = copy.data, *word; (word = strsep(&rest, ends[i]));) {
            const char *start = *word == '-' ? strpbrk(word, "/~") : word;
            bool is_path = start && *start && strchr("/~$", *start) && strchr(start, '/');
            autofree char *path = is_path ? places_expand(start, "/") : NULL;

            require_trusted(path, setting);
        }
    }
}

static void add_variable(struct remotes *remotes, char *owned)
{
    vec_push(&remotes->environment, secret_value_keep(owned));
    secret_value_wipe(&owned);
}

/* The copies are taken before the run's secrets leave the environment, as a helper may read one. */
static void add_callers_variables(struct remotes *remotes)
{
    static const char *const replaced[] = {
        "GIT_CONFIG_COUNT=",
        "GIT_CONFIG_KEY_",
        "GIT_CONFIG_VALUE_",
        "GIT_CONFIG_PARAMETERS=",
        "GIT_DIR=",
        "GIT_WORK_TREE=",
        "GIT_TERMINAL_PROMPT=",
        "GIT_PROTOCOL=",
        "GIT_TRACE",
        "PWD=",
    };
    __attribute__((cleanup(strings_free))) strings variables = host_command_environment();

    for (char **variable = variables.items; *variable; variable++) {
        bool passes = true;

        for (size_t i = 0; i < ARRAY_LEN(replaced); i++)
            passes &= !string_after(*variable, replaced[i]);
        if (passes)
            vec_push(&remotes->environment, secret_value_keep(*variable));
        explicit_bzero(*variable, strlen(*variable));
    }
    add_variable(remotes, xstrdup("GIT_TERMINAL_PROMPT=0"));
}

static void add_setting(struct remotes *remotes, unsigned number, const char *key,
                        const char *value)
{
    add_variable(remotes, xasprintf("GIT_CONFIG_KEY_%u=%s", number, key));
    add_variable(remotes, xasprintf("GIT_CONFIG_VALUE_%u=%s", number, value));
}

/* The empty helper drops those that git finds for itself outside the repository. */
static void add_helpers(const struct git_answers *answers, struct remotes *remotes)
{
    unsigned count = 0;

    add_setting(remotes, count++, "credential.helper", "");
    vec_each (setting, &answers->values) {
        bool asks = string_equal(setting->key, "core.askpass");

        if (!asks && !string_after(setting->key, "credential."))
            continue;
        if (asks || string_ends_with(setting->key, ".helper"))
            check_command(setting->value, asks ? "core.askPass" : "git's credential helper");
        add_setting(remotes, count++, setting->key, setting->value);
    }
    add_variable(remotes, xasprintf("GIT_CONFIG_COUNT=%u", count));
}

static void find_ssh(const struct git_answers *answers, struct remotes *remotes)
{
    const char *command = getenv("GIT_SSH_COMMAND") ?: git_query_get(answers, "core.sshcommand");
    const char *variant = getenv("GIT_SSH_VARIANT") ?: git_query_get(answers, "ssh.variant");
    autofree char *settings = path_join(places_home(), ".ssh/config");
    autotext struct text program = {0};

    text_add_shell(&program, getenv("GIT_SSH") ?: "ssh");
    command = command ?: program.data;
    check_command(command, "git's ssh command");
    require_trusted(settings, "ssh");
    autofree char *first = xstrndup(command, strcspn(command, " \t"));
    remotes->ssh_is_openssh = string_equal(variant, "ssh") || string_equal(first, "ssh") ||
                              string_ends_with(first, "/ssh");
    remotes->ssh_command = secret_value_keep(command);
}

void remote_programs_find(const struct git_answers *answers, struct remotes *remotes)
{
    bool uses_ssh = false;
    bool uses_http = false;

    vec_each (remote, &remotes->list)
        *((*remote)->uses_ssh ? &uses_ssh : &uses_http) = true;
    add_callers_variables(remotes);
    rely_on(remotes->git, &files);
    vec_each (folder, host_search_path())
        if (**folder == '/' && host_trusts(*folder, HOST_TRUSTED, NULL))
            rely_on(*folder, &folders);
    if (uses_ssh)
        find_ssh(answers, remotes);
    if (uses_http)
        add_helpers(answers, remotes);
    vec_push(&remotes->environment, NULL);
}
