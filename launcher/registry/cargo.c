/* SPDX-License-Identifier: MIT */
/* cargo's configuration: its registries, their tokens, and the sources that replace others. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/host.h"
#include "host/places.h"
#include "registry/carry.h"
#include "registry/local.h"

#define PREFIX "CARGO_REGISTRIES_"

enum {
    MAX_REPLACEMENTS = 8,
};

/* A name that came from a variable has lost its case, and has "_" for "-". */
static bool is_same_key(const char *own, const char *key)
{
    for (; *own; own++, key++)
        if (tolower((unsigned char)*own) != tolower((unsigned char)*key) &&
            !(*own == '-' && *key == '_'))
            return false;
    return !*key;
}

/* A variable overrides the files. */
static const char *option(const settings *config, const char *key)
{
    autofree char *variable = discover_variable_name("CARGO_", key, "");
    const char *value = NULL;

    vec_each (setting, config)
        value = is_same_key(setting->key, key) ? setting->value : value;
    return discover_variable(variable) ?: value;
}

static const char *field_of(const settings *config, const char *name, const char *field)
{
    autofree char *key = xasprintf("registries.%s.%s", name, field);

    return option(config, key);
}

/* Returns the index's URL. */
static const char *add_index(struct discovery *discovery, const char *index)
{
    const char *url = string_after(index, "sparse+") ?: index;

    if (!discover_is_url(url)) {
        local_show(discovery, url);
        return url;
    }
    free(discover_url(discovery, url));
    discover_allow_reading(discovery, url, "index");
    if (url == index) {
        discover_allow(discovery, "POST", url, "/git-upload-pack");
        discover_netrc(discovery, url);
    }
    return url;
}

static void add_registry(struct discovery *discovery, const settings *config, const char *name)
{
    const char *url = add_index(discovery, field_of(config, name, "index") ?: "");
    const char *provider = field_of(config, name, "credential-provider")
                               ?: field_of(config, name, "credential-provider.0");
    bool has_token = discover_token(discovery, field_of(config, name, "token"), url) != NULL;
    bool has_program = provider && !string_equal(provider, "cargo:token");

    vec_each (setting, config)
        has_program |= !provider && !has_token && !string_equal(setting->value, "cargo:token") &&
                       string_after(setting->key, "registry.global-credential-providers.");
    if (!has_program)
        return;
    autofree char *subject = xasprintf("cargo's registry %s", name);
    autofree char *token = discover_variable_name(PREFIX, name, "_TOKEN");
    autofree char *fix = xasprintf("export %s, and use the provider cargo:token", token);
    local_credential_program(discovery, subject, fix);
}

/* Of two files, cargo reads the one with no extension. `place` is the folder in the box. */
static void read_file(struct discovery *discovery, const char *folder, const char *place,
                      const char *name, settings *config)
{
    struct text *contents = NULL;

    for (size_t i = 0; i < 2 && !contents; i++) {
        autofree char *path = xasprintf("%s/%s%s", folder, name, i == 0 ? "" : ".toml");
        autofree char *copy = xasprintf("%s/%s", place, path_name(path));

        contents = carry_settings(discovery, path, copy, SETTINGS_TOML_ARRAYS, config);
    }
    for (size_t i = 0; contents && i < 2; i++)
        if (carry_omit(contents, i == 0 ? "proxy" : "http.proxy"))
            local_proxy(discovery, "cargo's http.proxy");
}

static void read_files(struct discovery *discovery, settings *config)
{
    autofree char *usual = places_expand("~/.cargo", "/");
    autofree char *home = places_expand(discover_variable("CARGO_HOME") ?: usual, "/");
    autofree char *real_home = path_canonical(home);
    strings folders = local_paths_above(discovery, ".cargo");
    bool shared = host_box_writes(real_home);
    const char *place = usual;

    /* A folder above the project may have ~/.cargo's place in the box. */
    vec_each (folder, &folders) {
        autofree char *path = path_join(*folder, "config.toml");
        if (string_equal(*folder, usual) && path_exists(path) && local_is_writable(home))
            place = home;
    }
    carry_variable(discovery, "CARGO_HOME", shared || !string_equal(place, usual) ? home : NULL);
    read_file(discovery, home, place, "config", config);
    vec_each (folder, &folders) {
        autofree char *real = path_canonical(*folder);

        if (!string_equal(real, real_home))
            read_file(discovery, *folder, *folder, "config", config);
    }
    read_file(discovery, home, place, "credentials", config);
    strings_free(&folders);
}

/* Follows the replacements of the source `name`. False if nothing replaces it. */
static bool add_replacement(struct discovery *discovery, const settings *config, const char *name)
{
    const char *last = name;
    const char *next;

    for (int i = 0; i < MAX_REPLACEMENTS; i++)
        if ((next = settings_get(config, "source.%s.replace-with", last)))
            last = next;
    const char *source = settings_get(config, "source.%s.registry", last)
                             ?: settings_get(config, "source.%s.local-registry", last)
                             ?: settings_get(config, "source.%s.directory", last);
    if (last != name && source)
        add_index(discovery, source);
    return last != name;
}

/* The name in "TABLE.NAME.KEY", which the caller owns. */
static char *name_in(const char *key)
{
    const char *name = strchr(key, '.') + 1;

    return xstrndup(name, (size_t)(strrchr(key, '.') - name));
}

static void read_variables(struct discovery *discovery, const settings *config)
{
    static const char *const globs[] = {"CARGO_*", "RUSTFLAGS", "RUSTDOCFLAGS", "RUSTC_WRAPPER",
                                        "RUSTC_WORKSPACE_WRAPPER"};

    for (size_t i = 0; i < ARRAY_LEN(globs); i++)
        carry_variables(discovery, globs[i]);
    carry_variable(discovery, "CARGO_HTTP_PROXY", NULL);
    if (discover_variable("CARGO_HTTP_PROXY"))
        local_proxy(discovery, "CARGO_HTTP_PROXY");
    for (char **entry = environ; *entry; entry++) {
        autofree char *variable = xstrndup(*entry, strcspn(*entry, "="));

        if (fnmatch(PREFIX "?*_INDEX", variable, 0) == 0) {
            *strrchr(variable, '_') = '\0';
            add_registry(discovery, config, variable + strlen(PREFIX));
        }
    }
}

void discover_cargo(struct discovery *discovery)
{
    autosettings settings config = {0};

    read_files(discovery, &config);
    read_variables(discovery, &config);
    vec_each (setting, &config) {
        bool is_registry = fnmatch("registries.*.index", setting->key, 0) == 0;

        if (fnmatch("patch.*.path", setting->key, 0) == 0 || string_after(setting->key, "paths."))
            local_show(discovery, setting->value);
        if (!is_registry && fnmatch("source.*.replace-with", setting->key, 0) != 0)
            continue;
        autofree char *name = name_in(setting->key);
        if (is_registry)
            add_registry(discovery, &config, name);
        else
            add_replacement(discovery, &config, name);
    }
    discovery->needs_default = !add_replacement(discovery, &config, "crates-io");
    local_store(discovery, "CARGO_TARGET_DIR", option(&config, "build.target-dir"),
                "~/.cache/cargo-target");
    local_store(discovery, "CARGO_BUILD_BUILD_DIR", option(&config, "build.build-dir"),
                "~/.cache/cargo-build");
    local_trust(discovery, "CARGO_HTTP_CAINFO", option(&config, "http.cainfo"));
}
