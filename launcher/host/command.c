/* SPDX-License-Identifier: MIT */
#include "host/command.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "host/host.h"
#include "host/places.h"

/* The variables by which programs find code, configuration and whom to trust. */
static const char *const steering[] = {
    "*PATH",
    "*LIB",
    "*HOME",
    "*ENV",
    "*OPT",
    "*OPTS",
    "*OPTIONS",
    "*_PREFIX",
    "*CONFIG*",
    "*config*",
    "*ASKPASS",
    "LD_*",
    "GIT_*",
    "PYTHON*",
    "BUNDLE_*",
    "OLDPWD",
    "GIO_*",
    "XDG_*",
    "ZDOTDIR",
    "GOROOT",
    "*ENV_ROOT",
    "*_DATA_DIR",
    "NVM_DIR",
    "PASSWORD_STORE_*",
    "TMPDIR",
    "SHELL",
    "NETRC",
    "WGETRC",
    "*CERT_FILE",
    "*CERT_DIR",
    "*CA_CERTS",
    "*CA_BUNDLE",
    "*CAINFO",
    "*CREDENTIALS",
    "*CREDENTIALS_FILE",
};

static bool is_steering(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(steering); i++)
        if (fnmatch(steering[i], name, 0) == 0)
            return true;
    return false;
}

/* An item is a path, or options with paths among them. */
static bool leads_into_box(const char *item)
{
    autofree char *copy = xstrdup(item);

    if (*item == '/' && !host_trusts(item, HOST_TRUSTED, NULL))
        return true;
    for (char *rest = copy, *word; (word = strsep(&rest, " =\"'"));) {
        const char *path = *word == '-' ? strchr(word, '/') : word;
        if (path && *path == '/' && !host_trusts(path, HOST_TRUSTED, NULL))
            return true;
    }
    return false;
}

/* Any variable may name a program for a tool to run, as CLOUDSDK_PYTHON and GH_PAGER do. */
static bool names_planted_program(const char *value)
{
    autofree char *word = xstrndup(value, strcspn(value, " "));
    const char *program = *value == '/' && !path_stalls(value) && path_exists(value) ? value : word;

    return *program == '/' && !host_trusts(program, HOST_TRUSTED, NULL) && !path_stalls(program) &&
           access(program, X_OK) == 0 && !path_is_folder(program);
}

/* Returns the value without the items that a box could have written; NULL if none is left. */
static char *scrubbed(const char *name, const char *value)
{
    bool finds_programs = string_equal(name, "PATH");
    struct text kept = {0};

    if (!is_steering(name) || string_equal(name, "HOME"))
        return names_planted_program(value) ? NULL : xstrdup(value);
    autofree char *copy = xstrdup(value);
    for (char *rest = copy, *item; (item = strsep(&rest, ":"));)
        if (finds_programs ? *item == '/' && host_trusts(item, HOST_TRUSTED, NULL)
                           : !leads_into_box(item))
            text_printf(&kept, "%s%s", kept.data ? ":" : "", item);
    return kept.data;
}

strings host_command_environment(void)
{
    strings list = {0};

    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *value = strchr(*entry, '=');
        autofree char *kept = value ? scrubbed(name, value + 1) : NULL;

        if (kept)
            vec_push(&list, xasprintf("%s=%s", name, kept));
    }
    vec_push(&list, NULL);
    return list;
}

/* The bare names that start a command's parts. A command that gives a path has chosen it. */
static strings program_names(const char *command)
{
    autofree char *copy = xstrdup(command);
    strings names = {0};

    for (char *rest = copy, *part; (part = strsep(&rest, "|&;(`\n"));) {
        char *word;

        do
            word = strsep(&part, " \t)<>\"'");
        while (word && (!*word || strchr(word, '=') || string_equal(word, "exec")));
        if (word && !strchr(word, '/'))
            vec_push(&names, xstrdup(word));
    }
    return names;
}

/* Says what the command was denied, since it may well work in the user's own shell. */
static bool explain_failure(const strings *names, int status, struct error *error)
{
    autotext struct text withheld = {0};
    struct error cause;

    if (status == EXIT_NOT_FOUND) {
        vec_each (name, names) {
            autofree char *found = host_find_program(*name, &cause);
            if (!found && *cause.what)
                return error_set_because(error, &cause, "is not run");
        }
        return error_set(error, "was not found (it runs in the home, not in the workspace)");
    }
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *value = strchr(*entry, '=');
        autofree char *kept = value ? scrubbed(name, value + 1) : NULL;

        if (value && !string_equal(kept, value + 1) && !string_equal(name, "OLDPWD") &&
            !string_equal(name, "_"))
            text_printf(&withheld, " %s", name);
    }
    if (!withheld.data)
        return error_set(error, "failed with status %d", status);
    return error_set(
        error, "failed with status %d (paths that a box could have written were left out of:%s)",
        status, withheld.data);
}

bool host_command_run(struct host_command *job, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings names = program_names(job->command);
    struct error cause;

    job->length = 0;
    job->status = -1;
    vec_each (name, &names)
        if (!host_trusts_command(*name, &cause))
            return error_set_because(error, &cause, "is not run");
    __attribute__((cleanup(strings_free))) strings environment = host_command_environment();
    autotext struct text input = {0};
    autotext struct text output = {0};
    bool at_home =
        host_trusts(places_home(), HOST_TRUSTED, NULL) && access(places_home(), X_OK) == 0;

    /* Both may hold a secret, so they get all their room at once and leave no copy behind. */
    text_reserve(&input, job->input ? strlen(job->input) + 1 : 0);
    text_reserve(&output, job->size);
    if (job->input) {
        text_add(&input, job->input);
        text_add(&input, "\n");
    }
    struct child shell = {
        .path = "/bin/sh",
        .argv = (const char *[]){"sh", "-c", job->command, NULL},
        .environment = environment.items,
        .folder = at_home ? places_home() : "/",
        .detached = true,
        .input = input.data,
        .input_length = input.length,
        .output = job->output ? &output : NULL,
        .limit = job->size - 1,
        .milliseconds = job->milliseconds,
        .cancel = &job->cancel,
    };
    job->status = child_run(&shell, error);
    job->length = output.length;
    if (job->output)
        memcpy(job->output, output.data, output.length + 1);
    explicit_bzero(input.data, input.length);
    explicit_bzero(output.data, output.length);
    return job->status == 0 || (job->status > 0 && explain_failure(&names, job->status, error));
}
