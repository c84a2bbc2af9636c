/* SPDX-License-Identifier: MIT */
/* Asks a package manager for its default. That can take longer than all the rest of a start. */
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/path.h"
#include "host/command.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/discover.h"

enum {
    MAX_ANSWER = 4096,
    MAX_FILE = 1 << 20,
    TIMEOUT_MS = 20000,
    FRESH_SECONDS = 24 * 60 * 60,
};

/*
 * A file holds the question and then the answer, so the answer to another question is never used.
 */
static char *read_cache(const char *path, const char *question)
{
    autotext struct text contents = {0};
    struct stat info;

    if (stat(path, &info) < 0 || info.st_mtime > time(NULL) ||
        time(NULL) - info.st_mtime > FRESH_SECONDS ||
        !host_read(path, HOST_CONTAINED, MAX_FILE, &contents))
        return NULL;
    const char *answer = string_after(text_string(&contents), question);
    return answer && *answer ? xstrdup(answer) : NULL;
}

static void write_cache(const char *path, const char *question, const char *answer)
{
    autofree char *parent = path_parent(path);
    autoclose int folder = host_make_folder(parent);
    autotext struct text contents = {0};

    text_printf(&contents, "%s%s", question, answer);
    /* A URL with a login in it is never stored. */
    if (folder >= 0 && !strchr(answer, '@'))
        file_replace(folder, path_name(path), &contents, 0600);
}

char *discover_ask(struct discovery *discovery, const char *command, const char *fix)
{
    const char *tool = discovery->tool;
    autofree char *path = xasprintf("%s/registries/%s", places_state(), tool);
    autofree char *question = xasprintf("%s\n%s\n\n", command, discover_variable("PATH") ?: "");
    char output[MAX_ANSWER] = "";
    struct host_command job = {command, .output = output, .size = sizeof(output),
                               .milliseconds = TIMEOUT_MS, .cancel = -1};
    struct error cause = {.what = "gave no URL"};

    if (discovery->purpose == REGISTRY_SETTINGS)
        return NULL;
    char *answer = read_cache(path, question);
    if (answer || !discovery->may_ask)
        return answer;
    if (host_command_run(&job, &cause) && strstr(output, "://")) {
        answer = xstrdup(string_trim(output));
        write_cache(path, question, answer);
    } else if (fix) {
        die_with_fix(
            error_of("no registry is configured for %s, and the tool %s", tool,
                     string_after(cause.what, "was not found") ? "is not on PATH" : cause.what),
            "%s", fix);
    }
    return answer;
}
