/* SPDX-License-Identifier: MIT */
#include "host/places.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

static const char *const xdg_defaults[][2] = {
    {"XDG_CONFIG_HOME", ".config"},
    {"XDG_DATA_HOME", ".local/share"},
    {"XDG_STATE_HOME", ".local/state"},
    {"XDG_CACHE_HOME", ".cache"},
};

static char *home;
static char *real_home;

static char *variable(const char *name)
{
    const char *value = getenv(name);

    if (value && *value == '/')
        return path_join("/", value);
    for (size_t i = 0; i < ARRAY_LEN(xdg_defaults); i++)
        if (string_equal(name, xdg_defaults[i][0]))
            return path_join(places_home(), xdg_defaults[i][1]);
    return NULL;
}

/* A container's arbitrary uid has "/", or a home such as /nonexistent that it cannot make. */
static bool is_usable_home(const struct path_walk *walk)
{
    if (string_equal(walk->path, "/"))
        return false;
    if (!walk->missing)
        return walk->info.st_uid == getuid() || access(walk->path, X_OK) == 0 || errno != EACCES;
    autofree char *parent = path_parent(walk->missing);
    return walk->error == ENOENT ? !string_equal(parent, "/") || access(parent, W_OK) == 0
                                 : walk->error != EACCES;
}

char *places_spare_home(void)
{
    static const char *const parents[] = {"/var/tmp", "/tmp"};
    struct stat info;

    for (size_t i = 0; i < ARRAY_LEN(parents); i++) {
        autofree char *spare = xasprintf("%s/agentjail-%u", parents[i], getuid());

        if ((mkdir(spare, 0700) == 0 || errno == EEXIST) && lstat(spare, &info) == 0 &&
            S_ISDIR(info.st_mode) && info.st_uid == getuid() && (info.st_mode & 022) == 0)
            return take_memory(&spare);
    }
    die_with_fix(
        error_of("user %u has no home, and cannot use /var/tmp/agentjail-%u", getuid(), getuid()),
        "set HOME to a folder of that user's");
}

const char *places_home(void)
{
    if (home)
        return home;
    const char *value = getenv("HOME");
    if (!value || *value != '/') {
        const struct passwd *user = getpwuid(getuid());
        value = user ? user->pw_dir : "/";
    }
    home = path_join("/", value);
    autowalk struct path_walk walk = path_walk(home);
    if (is_usable_home(&walk)) {
        real_home = take_memory(&walk.path);
        return home;
    }
    free(home);
    home = places_spare_home();
    real_home = path_canonical(home);
    setenv("HOME", home, 1);
    return home;
}

const char *places_real_home(void)
{
    places_home();
    return real_home;
}

const char *places_config(void)
{
    static char *folder;

    return folder ? folder : (folder = places_expand("$XDG_CONFIG_HOME/agentjail", "/"));
}

const char *places_state(void)
{
    static char *folder;

    return folder ? folder : (folder = places_expand("$XDG_STATE_HOME/agentjail", "/"));
}

const char *places_runtime(void)
{
    static char *folder;

    if (folder)
        return folder;
    autofree char *runtime = variable("XDG_RUNTIME_DIR");
    struct stat info;
    bool usable = runtime && stat(runtime, &info) == 0 && info.st_uid == getuid();
    return folder = usable ? path_join(runtime, "agentjail") : path_join(places_state(), "run");
}

char *places_workspace_state(const char *workspace)
{
    autofree char *key = path_as_key(workspace);

    return xasprintf("%s/workspaces/%s", places_state(), key);
}

char *places_expand(const char *path, const char *base)
{
    size_t first = strcspn(path, "/");
    const char *rest = path + first + strspn(path + first, "/");

    if (*path == '~' && first == 1)
        return path_join(places_home(), rest);
    if (*path != '$')
        return path_join(base, path);
    bool braced = first > 3 && path[1] == '{' && path[first - 1] == '}';
    autofree char *name = braced ? xstrndup(path + 2, first - 3) : xstrndup(path + 1, first - 1);
    autofree char *folder = variable(name);
    return folder ? path_join(folder, rest) : NULL;
}

char *places_abbreviate(const char *path, const char *workspace)
{
    const char *homes[] = {places_home(), places_real_home()};

    if (workspace && path_within(path, workspace))
        return xstrdup(path_relative(path, workspace));
    for (size_t i = 0; i < ARRAY_LEN(homes); i++)
        if (path_within(path, homes[i]))
            return xasprintf("~%s", path + strlen(homes[i]));
    return xstrdup(path);
}
