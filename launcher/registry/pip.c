/* SPDX-License-Identifier: MIT */
/* pip's configuration. */
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/carry.h"
#include "registry/local.h"
#include "registry/python.h"

#define BLANKS " \t\n"

static const char *option(const settings *config, const char *key)
{
    autofree char *variable = discover_variable_name("PIP_", key, "");
    const char *value = discover_variable(variable);

    for (size_t i = 0; i < 2 && !(value && *value); i++)
        value = settings_get(config, "%s.%s", i == 0 ? "install" : "global", key);
    return value && *value ? value : NULL;
}

static void read_file(struct python *python, const char *path, void *config)
{
    struct text *contents = carry_settings(python->discovery, path, NULL, SETTINGS_INI, config);

    if (contents && carry_omit(contents, "proxy"))
        local_proxy(python->discovery, "pip's proxy");
}

/* The file of the Python that the shell would run. */
static char *find_site_file(void)
{
    vec_each (folder, host_search_path()) {
        autofree char *program = path_join(*folder, "python3");
        autofree char *prefix = path_parent(*folder);

        if (**folder == '/' && path_exists(program))
            return path_join(prefix, "pip.conf");
    }
    return NULL;
}

static void read_files(struct python *python, settings *config)
{
    const char *named = discover_variable("PIP_CONFIG_FILE");
    autofree char *site = find_site_file();

    if (string_equal(named, "/dev/null"))
        return;
    python_read_system(python, "pip/pip.conf", read_file, config);
    read_file(python, "/etc/pip.conf", config);
    if (!named || !path_exists(named)) {
        read_file(python, "~/.pip/pip.conf", config);
        read_file(python, "$XDG_CONFIG_HOME/pip/pip.conf", config);
    }
    /* The box reads the one in the workspace for itself. */
    if (site && !host_box_writes(site))
        read_file(python, site, config);
    read_file(python, "$PIP_CONFIG_FILE", config);
}

/* Each of pip's commands has a section, and a variable overrides them all. */
static void add_sources(struct python *python, const settings *config, const char *key)
{
    autofree char *variable = discover_variable_name("PIP_", key, "");

    python_add_indexes(python, discover_variable(variable), BLANKS);
    vec_each (setting, config) {
        const char *dot = strchr(setting->key, '.');

        if (!discover_variable(variable) && dot && string_equal(dot + 1, key) &&
            settings_get(config, "%s", setting->key) == setting->value)
            python_add_indexes(python, setting->value, BLANKS);
    }
}

static void add_all_sources(struct python *python, const settings *config)
{
    static const char *const keys[] = {"index-url", "extra-index-url", "find-links", "constraint",
                                       "build-constraint"};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        add_sources(python, config, keys[i]);
}

/* Its shims choose a Python only when they run, so the file of each enters. */
static void read_pyenv(struct python *python)
{
    autofree char *versions = places_expand(
        discover_variable("PYENV_ROOT") ? "$PYENV_ROOT/versions" : "~/.pyenv/versions", "/");
    autodir DIR *folder = host_list(versions, HOST_TRUSTED);

    for (struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        autofree char *path = xasprintf("%s/%s/pip.conf", versions, entry->d_name);
        autosettings settings config = {0};

        read_file(python, path, &config);
        add_all_sources(python, &config);
    }
}

bool python_read_pip(struct python *python)
{
    struct discovery *discovery = python->discovery;
    autosettings settings config = {0};

    read_files(python, &config);
    carry_variables(discovery, "PIP_*");
    add_all_sources(python, &config);
    read_pyenv(python);
    local_store(discovery, "PIP_CACHE_DIR", option(&config, "cache-dir"), "~/.cache/pip");
    local_trust(discovery, "PIP_CERT", option(&config, "cert"));
    python_check_keyring(python, "pip's keyring-provider", option(&config, "keyring-provider"));
    carry_variable(discovery, "PIP_PROXY", NULL);
    if (discover_variable("PIP_PROXY"))
        local_proxy(discovery, "PIP_PROXY");
    if (option(&config, "client-cert"))
        local_client_certificate(discovery, "pip's client-cert");
    if (option(&config, "trusted-host"))
        discover_difference(discovery, DIFFERENCE_LISTED, "trusted-host",
                            error_of("a box checks the certificate of pip's trusted-host too"),
                            "name its CA's file in pip's cert setting");
    return !option(&config, "index-url");
}
