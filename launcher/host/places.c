#include "host/places.h"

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

const char *places_home(void)
{
    static char *home;

    if (home)
        return home;
    const char *value = getenv("HOME");
    if (!value || *value != '/') {
        const struct passwd *user = getpwuid(getuid());
        value = user ? user->pw_dir : "/";
    }
    home = path_join("/", value);
    if (string_equal(home, "/"))
        die_with_fix(error_of("there is no home folder"), "set HOME to a folder of your own");
    return home;
}

const char *places_real_home(void)
{
    static char *home;

    return home ? home : (home = path_canonical(places_home()));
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
