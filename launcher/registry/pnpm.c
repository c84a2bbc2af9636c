/* SPDX-License-Identifier: MIT */
/* pnpm's configuration, and the place of its store. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "formats/yaml.h"
#include "host/places.h"
#include "registry/node.h"

static const char *in_config(const char *usual, const char *moved)
{
    return discover_variable("PNPM_CONFIG_HOME") ? moved : usual;
}

#define CONFIG(name) in_config("$XDG_CONFIG_HOME/pnpm/" name, "$PNPM_CONFIG_HOME/" name)

/* "registries" maps scopes to URLs, or URLs to options. "_auth" maps URLs to scopes to tokens. */
static void take_tables(struct node *node, const settings *yaml)
{
    vec_each (setting, yaml) {
        const char *login = string_after(setting->key, "_auth" YAML_JOINT);
        const char *entry = string_after(setting->key, "registries" YAML_JOINT)
                                ?: string_after(setting->key, "namedRegistries" YAML_JOINT) ?: login;

        if (!entry)
            continue;
        autofree char *name = xstrndup(entry, strcspn(entry, YAML_JOINT));
        const char *url = discover_is_url(name) ? name : setting->value;
        if (discover_is_url(url) && !strchr(entry, *YAML_JOINT))
            node_add_registry(node, url);
        if (login && node_key_is(login, "authtoken"))
            discover_token(node->discovery, setting->value, name);
    }
}

static void take_source(struct node *node, struct node_source *source)
{
    const char *url = settings_get(&source->settings, "registry");

    if (url)
        node_add_registry(node, url);
    node->other_default |= url != NULL;
    node_take_npmrc(node, source);
    node_adapt(node, source);
}

/* The variable holds JSON, in which the tokens are replaced one by one. */
static void take_login_variable(struct node *node, const struct node_source *variables)
{
    const char *json = settings_get(&variables->settings, "_auth");
    autofree char *text = xasprintf("_auth: %s", json ?: "");
    autosettings settings yaml = {0};

    yaml_parse(text, &yaml);
    node_expand(&yaml);
    take_tables(node, &yaml);
}

static bool is_on(const char *path, const struct stat *disk)
{
    struct stat info;

    return stat(path, &info) == 0 && info.st_dev == disk->st_dev;
}

/*
 * Where pnpm keeps its store outside: at `in_home` if hard links reach from there to the workspace,
 * and otherwise in the highest folder of the workspace's file system that takes one.
 */
static char *store_outside(const char *workspace, const char *in_home)
{
    struct stat disk;
    char *top = xstrdup(workspace);

    if (stat(workspace, &disk) < 0 || is_on(places_home(), &disk)) {
        free(top);
        return xstrdup(in_home);
    }
    autofree char *highest = xstrdup(workspace);
    while (!string_equal(top, "/")) {
        autofree char *lower = top;

        top = path_parent(lower);
        if (is_on(top, &disk) && access(top, W_OK) == 0) {
            free(highest);
            highest = xstrdup(top);
        }
    }
    free(top);
    return string_equal(highest, workspace) ? NULL : path_join(highest, ".pnpm-store");
}

/*
 * node_modules records the store's path, and pnpm refuses to work with another. No hard link leads
 * from a box's workspace to its home, so pnpm would make a second store in the workspace. The box
 * gets a store of its own at the host's path instead. A project's setting still overrides this.
 */
static void place_store(struct node *node, struct node_source *source, const char *path,
                        const char *key, const char *form)
{
    const char *chosen = settings_get(&source->settings, "%s", key);

    if (chosen && !string_after(chosen, "~/"))
        return;
    const char *usual =
        discover_variable("PNPM_HOME") ? "$PNPM_HOME/store" : "$XDG_DATA_HOME/pnpm/store";
    autofree char *in_home = places_expand(chosen ?: usual, "/");
    autofree char *store = store_outside(node->discovery->workspace, in_home);
    if (!store || strpbrk(store, "\"\\\n"))
        return;
    if (!source->contents)
        source->contents = carry_new_file(node->discovery, path);
    carry_omit(source->contents, key);
    text_printf(source->contents, "\n%s%s\"%s\"\n", key, form, store);
    carry_folder(node->discovery, store);
}

void node_discover_pnpm(struct node *node, struct node_source *npmrc)
{
    autosource struct node_source variables = {0};
    autosource struct node_source rc = {0};
    autosource struct node_source logins = {0};
    autosource struct node_source yaml = {0};
    autosource struct node_source named = {0};

    carry_variables(node->discovery, "PNPM_CONFIG_HOME");
    node_read_variables(node, "pnpm_config_", &variables);
    node_read_npmrc(node, "$XDG_CONFIG_HOME/pnpm/rc", NULL, &rc);
    node_read_npmrc(node, CONFIG("auth.ini"), NULL, &logins);
    node_read_yaml(node, CONFIG("config.yaml"), &yaml);
    const char *file = settings_get(&variables.settings, "npmrc-auth-file")
                           ?: settings_get(&yaml.settings, "npmrcAuthFile");
    if (file && (*file == '/' || *file == '~'))
        node_read_npmrc(node, file, NULL, &named);

    struct node_source *sources[] = {&variables, &rc, &logins, &yaml, &named};
    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        take_source(node, sources[i]);
    take_tables(node, &yaml.settings);
    take_login_variable(node, &variables);

    /* Up to version 10 pnpm reads "rc" and npm's file. Later ones read config.yaml. */
    bool in_npmrc = settings_get(&npmrc->settings, "store-dir") != NULL;
    place_store(node, in_npmrc ? npmrc : &rc, rc.path, "store-dir", "=");
    place_store(node, &yaml, yaml.path, "storeDir", ": ");
    if (string_equal(settings_get(&yaml.settings, "enableGlobalVirtualStore"), "true") ||
        string_equal(settings_get(&yaml.settings, "virtualStoreType"), "global") ||
        string_equal(settings_get(&rc.settings, "enable-global-virtual-store"), "true"))
        discover_difference(node->discovery, DIFFERENCE_WARNS, "enableGlobalVirtualStore",
                            error_of("pnpm's global virtual store is not shared with the box"),
                            "run `pnpm install --force` after changing sides, or turn it off");
}
