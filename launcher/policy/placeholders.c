/* SPDX-License-Identifier: MIT */
#include "policy/placeholders.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/secret_value.h"

/* Each line of the file is "1 NAME PLACEHOLDER". The number is the line's format. */
#define FORMAT "1 "

enum {
    MAX_FILE = 1 << 20,
};

static char *file_of(const struct policy *policy)
{
    autofree char *folder = places_workspace_state(policy->workspace);

    return path_join(folder, "placeholders");
}

/* Returns the placeholders that are stored for `name`, or for every name if it is NULL. */
static strings recall(const struct policy *policy, const char *name)
{
    autofree char *path = file_of(policy);
    autotext struct text contents = {0};
    strings found = {0};

    if (!host_read(path, HOST_CONTAINED, MAX_FILE, &contents))
        return found;
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\n")) && rest;) {
        char *entry = string_after(line, FORMAT) ? line + strlen(FORMAT) : NULL;
        const char *owner = strsep(&entry, " ");

        if (entry && *entry && (!name || string_equal(owner, name)))
            vec_push(&found, xstrdup(entry));
    }
    return found;
}

/* A failure is ignored: the next run then draws a new placeholder. */
void placeholders_remember(const struct policy *policy, const char *name, const char *placeholder)
{
    if (policy->home != HOME_KEEP)
        return;
    __attribute__((cleanup(strings_free))) strings kept = recall(policy, name);
    if (strings_contain(&kept, placeholder))
        return;

    autofree char *path = file_of(policy);
    autofree char *folder = path_parent(path);
    autofree char *line = xasprintf(FORMAT "%s %s\n", name, placeholder);
    autoclose int parent = host_make_folder(folder);
    autoclose int fd =
        parent < 0 ? -1 : host_open(path, O_WRONLY | O_CREAT | O_APPEND, HOST_CONTAINED);

    if (fd >= 0)
        file_write_all(fd, line, strlen(line));
}

char *placeholders_choose(const struct policy *policy, const char *name, const char *value)
{
    if (policy->home != HOME_KEEP)
        return secret_value_placeholder(value);

    __attribute__((cleanup(strings_free))) strings kept = recall(policy, name);
    vec_each (placeholder, &kept)
        if (secret_value_fits(value, *placeholder))
            return xstrdup(*placeholder);
    return secret_value_placeholder(value);
}

bool placeholders_occur_in(const struct policy *policy, const char *text)
{
    __attribute__((cleanup(strings_free))) strings kept = recall(policy, NULL);

    vec_each (secret, &policy->secrets)
        if ((*secret)->placeholder && strstr(text, (*secret)->placeholder))
            return true;
    vec_each (placeholder, &kept)
        if (strstr(text, *placeholder))
            return true;
    return false;
}
