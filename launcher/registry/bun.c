/* SPDX-License-Identifier: MIT */
/* Bun's configuration. */
#include <stdlib.h>
#include <string.h>

#include "registry/node.h"

/* In Bun's file, a whole value may be "$NAME". */
static const char *resolved(const char *value)
{
    return value && *value == '$' ? discover_variable(value + 1) : value;
}

/* A registry is a URL, or a table with a "url". One with no URL is npm's. */
static void take_setting(struct node *node, const settings *toml, const struct setting *setting)
{
    const char *field = strrchr(setting->key, '.') + 1;
    const char *value = resolved(setting->value);
    bool is_login = string_equal(field, "token") || string_equal(field, "password");
    int table = (int)(field - setting->key);

    if (!value)
        return;
    if (discover_is_url(value)) {
        node_add_registry(node, value);
        node->other_default |= string_after(setting->key, "install.registry") != NULL;
    } else if (is_login) {
        const char *url = resolved(settings_get(toml, "%.*surl", table, setting->key));

        if (url)
            discover_token(node->discovery, value, url);
        else
            settings_add(&node->logins, "_authToken", value);
    }
}

static void read_bunfig(struct node *node, const char *path, const char *place)
{
    autosettings settings toml = {0};
    autosource struct node_source source = {.path = path};

    source.contents = carry_settings(node->discovery, path, place, SETTINGS_TOML, &toml);
    node_expand(&toml);
    vec_each (setting, &toml) {
        const char *key = string_after(setting->key, "install.");

        if (key && (string_after(key, "registry") || string_after(key, "scopes.")))
            take_setting(node, &toml, setting);
        else if (key)
            settings_add(&source.settings, string_equal(key, "cache.dir") ? "cache-dir" : key,
                         setting->value);
    }
    node_adapt(node, &source);
}

void node_discover_bun(struct node *node)
{
    autosource struct node_source variables = {0};
    const char *url = discover_variable("BUN_CONFIG_REGISTRY");
    const char *tokens[] = {discover_variable("BUN_CONFIG_TOKEN"),
                            discover_variable("NPM_CONFIG_TOKEN")
                                ?: discover_variable("npm_config_token")};

    node_read_variables(node, "BUN_CONFIG_", &variables);
    carry_variables(node->discovery, "BUN_INSTALL_CACHE_DIR");
    if (discover_variable("BUN_INSTALL_CACHE_DIR"))
        carry_folder(node->discovery, discover_variable("BUN_INSTALL_CACHE_DIR"));
    if (url)
        node_add_registry(node, url);
    node->other_default |= url != NULL;
    for (size_t i = 0; i < ARRAY_LEN(tokens); i++) {
        if (tokens[i] && url)
            discover_token(node->discovery, tokens[i], url);
        else if (tokens[i])
            settings_add(&node->logins, "_authToken", tokens[i]);
    }
    read_bunfig(node, "~/.bunfig.toml", NULL);
    /* Bun looks there only if the variable is set, which it need not be in the box. */
    if (discover_variable("XDG_CONFIG_HOME")) {
        read_bunfig(node, "$XDG_CONFIG_HOME/.bunfig.toml", NULL);
        read_bunfig(node, "$XDG_CONFIG_HOME/.bunfig.toml", "~/.bunfig.toml");
    }
}
