/* SPDX-License-Identifier: MIT */
/* uv's configuration, and the logins that `uv auth login` stored. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "registry/carry.h"
#include "registry/hard_links.h"
#include "registry/local.h"
#include "registry/python.h"

#define PREFIX "UV_INDEX_"

struct uv {
    settings config;   /* of all the files */
    strings passwords; /* the variables that belong to an index with a known URL */
    bool replaces_default;
};

static void add_index(struct python *python, struct uv *uv, const char *name, const char *url)
{
    python_add_indexes(python, url, "");
    if (!name)
        return;
    autofree char *user = discover_variable_name(PREFIX, name, "_USERNAME");
    char *password = discover_variable_name(PREFIX, name, "_PASSWORD");
    python_add_login(python, url, getenv(user), getenv(password) ?: "");
    vec_push(&uv->passwords, password);
}

static void read_file(struct python *python, const char *path, void *state)
{
    static const char *const sources[] = {"index-url", "extra-index-url.*", "find-links.*",
                                          "python-install-mirror", "pypy-install-mirror"};
    struct uv *uv = state;
    autosettings settings file = {0};
    struct text *contents =
        carry_settings(python->discovery, path, NULL, SETTINGS_TOML_ARRAYS, &file);

    for (size_t i = 0; contents && i < 2; i++)
        if (carry_omit(contents, i == 0 ? "http-proxy" : "https-proxy"))
            local_proxy(python->discovery, "uv's proxy");
    vec_each (setting, &file) {
        const char *key = string_after(setting->key, "pip.") ?: setting->key;
        int table = (int)strlen(key) - (int)strlen("url");

        settings_add(&uv->config, key, setting->value);
        uv->replaces_default |= string_equal(setting->key, "index-url");
        for (size_t i = 0; i < ARRAY_LEN(sources); i++)
            if (fnmatch(sources[i], key, 0) == 0)
                python_add_indexes(python, setting->value, "");
        if (fnmatch("index.*.url", setting->key, 0) != 0)
            continue;
        add_index(python, uv, settings_get(&file, "%.*sname", table, key), setting->value);
        uv->replaces_default |=
            string_equal(settings_get(&file, "%.*sdefault", table, key), "true");
    }
}

static void read_files(struct python *python, struct uv *uv)
{
    const char *none = discover_variable("UV_NO_CONFIG");

    read_file(python, "$UV_CONFIG_FILE", uv);
    if (discover_variable("UV_CONFIG_FILE") || (none && strchr("1tTyY", *none)))
        return;
    read_file(python, "/etc/uv/uv.toml", uv);
    python_read_system(python, "uv/uv.toml", read_file, uv);
    read_file(python, "$XDG_CONFIG_HOME/uv/uv.toml", uv);
    strings above = local_paths_above(python->discovery, "uv.toml");
    vec_each (path, &above)
        read_file(python, *path, uv);
    strings_free(&above);
}

/* Each item is a URL, or NAME=URL. */
static void add_listed(struct python *python, struct uv *uv, const char *variable)
{
    autofree char *list = xstrdup(discover_variable(variable) ?: "");

    for (char *rest = list, *item; (item = strsep(&rest, " \t\n"));) {
        const char *name = item[strcspn(item, "=:/")] == '=' ? strsep(&item, "=") : NULL;

        add_index(python, uv, name, item);
    }
}

static void read_variables(struct python *python, struct uv *uv)
{
    static const char *const lists[] = {
        "UV_DEFAULT_INDEX", "UV_INDEX",    "UV_INDEX_URL",        "UV_EXTRA_INDEX_URL",
        "UV_CONSTRAINT",    "UV_OVERRIDE", "UV_BUILD_CONSTRAINT", "UV_PYTHON_INSTALL_MIRROR"};

    carry_variables(python->discovery, "UV_*");
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        add_listed(python, uv, lists[i]);
    python_add_indexes(python, discover_variable("UV_FIND_LINKS"), ",");
    uv->replaces_default |=
        discover_variable("UV_DEFAULT_INDEX") || discover_variable("UV_INDEX_URL");
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));

        if (fnmatch(PREFIX "*_PASSWORD", name, 0) != 0 || strings_contain(&uv->passwords, name))
            continue;
        autofree char *fix =
            xasprintf("add --secret %s@HOST, or put that [[index]] in ~/.config/uv/uv.toml", name);
        discover_difference(python->discovery, DIFFERENCE_WARNS, name,
                            error_of("%s enters only through --secret, since your own uv "
                                     "configuration has no URL for that index",
                                     name),
                            fix);
    }
}

static void read_logins(struct python *python)
{
    autosettings settings store = {0};

    carry_settings(python->discovery,
                   discover_variable("UV_CREDENTIALS_DIR")
                       ? "$UV_CREDENTIALS_DIR/credentials.toml"
                       : "$XDG_DATA_HOME/uv/credentials/credentials.toml",
                   NULL, SETTINGS_TOML_ARRAYS, &store);
    const char *url;
    for (size_t i = 0; (url = settings_get(&store, "credential.%zu.service", i)); i++) {
        if (!discover_is_url(url))
            continue;
        discover_allow_reading(python->discovery, url, "simple");
        discover_token(python->discovery, settings_get(&store, "credential.%zu.token", i), url);
        python_add_login(python, url, settings_get(&store, "credential.%zu.username", i),
                         settings_get(&store, "credential.%zu.password", i));
    }
}

/* The box's cache is on another mount than the workspace, and the host does not see it. */
static void choose_link_mode(struct discovery *discovery, const char *configured)
{
    const char *mode = discover_variable("UV_LINK_MODE") ?: configured;

    carry_variable(discovery, "UV_LINK_MODE", "copy");
    if (string_equal(mode, "symlink"))
        discover_difference(discovery, DIFFERENCE_WARNS, "link-mode",
                            error_of("uv's link-mode is symlink, and those links lead to a cache "
                                     "that the box does not have"),
                            "run `uv sync --reinstall` in the box, which copies the files");
}

bool python_read_uv(struct python *python)
{
    struct discovery *discovery = python->discovery;
    struct uv uv = {0};

    read_files(python, &uv);
    read_variables(python, &uv);
    read_logins(python);
    local_store(discovery, "UV_CACHE_DIR", settings_get(&uv.config, "cache-dir"), "~/.cache/uv");
    local_show(discovery, discover_variable("UV_PYTHON_INSTALL_DIR") ?: "");
    choose_link_mode(discovery, settings_get(&uv.config, "link-mode"));
    hard_links_check_python(discovery);
    python_check_keyring(python, "uv's keyring-provider",
                         discover_variable("UV_KEYRING_PROVIDER")
                             ?: settings_get(&uv.config, "keyring-provider"));
    if (discover_variable("SSL_CLIENT_CERT"))
        local_client_certificate(discovery, "SSL_CLIENT_CERT");
    settings_free(&uv.config);
    strings_free(&uv.passwords);
    return !uv.replaces_default && local_has_program("uv");
}
