/* SPDX-License-Identifier: MIT */
/* The configuration of Yarn 1, that of later versions, and Corepack's, which starts both. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/yaml.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/local.h"
#include "registry/node.h"

/*
 * Asks Yarn for its built-in registry, in the words of version 1 and then in those of later ones.
 * It reads no settings, leaves no files and downloads nothing. A failure is remembered too.
 */
#define ASK_BEFORE \
    "unset YARN_REGISTRY YARN_NPM_REGISTRY_SERVER npm_config_registry NPM_CONFIG_REGISTRY; " \
    "d=$(mktemp -d) && cd / || exit; trap 'rm -rf \"$d\"' EXIT; " \
    "export TMPDIR=$d YARN_CACHE_FOLDER=$d YARN_GLOBAL_FOLDER=$d YARN_RC_FILENAME=.none " \
    "YARN_IGNORE_PATH=1 YARN_ENABLE_TELEMETRY=0 COREPACK_ENABLE_NETWORK=0; ask() { "
#define ASK_AFTER \
    " \"$@\" | grep -x 'https*://[^ ]*'; }; " \
    "ask --no-default-rc config get registry || ask config get npmRegistryServer || echo none://"

enum {
    MAX_FILE = 1 << 20,
    MAX_VERSIONS = 64,
};

/* Yarn 1 writes `key "value"`, which becomes YAML with a colon. Its parser takes that too. */
static void read_classic(struct node *node, const char *path, struct node_source *source)
{
    autotext struct text yaml = {0};

    source->path = path;
    source->contents = carry_file(node->discovery, path, NULL);
    for (const char *line = source->contents ? text_string(source->contents) : ""; *line;) {
        int length = (int)strcspn(line, "\n");
        int key = (int)strcspn(line, " \t\n");
        bool has_colon = key > 0 && line[key - 1] == ':';

        if (key > 0 && *line != '#')
            text_printf(&yaml, "%.*s:%.*s\n", key - has_colon, line, length - key, line + key);
        line += length + (line[length] != '\0');
    }
    yaml_parse(text_string(&yaml), &source->settings);
    node_take_npmrc(node, source);
    node_adapt(node, source);
}

/* The URL that a credential in .yarnrc.yml is for, which the caller owns; NULL for the default. */
static char *registry_of(const settings *yaml, const char *key)
{
    const char *listed = string_after(key, "npmRegistries" YAML_JOINT);
    const char *joint = strrchr(key, *YAML_JOINT);

    if (listed)
        return xasprintf("%s%.*s", string_after(listed, "//") ? "https:" : "",
                         (int)strcspn(listed, YAML_JOINT), listed);
    const char *url =
        joint ? settings_get(yaml, "%.*snpmRegistryServer", (int)(joint + 1 - key), key) : NULL;
    return url ? xstrdup(url) : NULL;
}

static void take_modern(struct node *node, struct node_source *source, const char *usual)
{
    vec_each (setting, &source->settings) {
        bool token = node_key_is(setting->key, "npmauthtoken");

        if (!*setting->value)
            continue;
        if (node_key_is(setting->key, "npmregistryserver") && strchr(setting->key, *YAML_JOINT))
            node_add_registry(node, setting->value);
        if (!token && !node_key_is(setting->key, "npmauthident"))
            continue;
        autofree char *own = registry_of(&source->settings, setting->key);
        const char *url = own ?: usual;
        /* "//HOST" stands for either scheme. */
        if (own && usual && string_after(usual, "http://") && string_after(own, "https://") &&
            string_after(usual + strlen("http://"), own + strlen("https://")))
            url = usual;
        if (url && token)
            discover_token(node->discovery, setting->value, url);
        else if (url)
            node_add_basic(node, setting->value, url);
    }
    node_adapt(node, source);
}

/* Shows the package managers that Corepack has downloaded. Returns a Yarn among them, or NULL. */
static char *take_corepack(struct node *node)
{
    static const char *const tools[] = {"npm", "pnpm", "yarn"};
    const char *url = discover_variable("COREPACK_NPM_REGISTRY");
    autofree char *home = places_expand(
        discover_variable("COREPACK_HOME") ? "$COREPACK_HOME" : "$XDG_CACHE_HOME/node/corepack",
        "/");
    char *yarn = NULL;

    carry_variables(node->discovery, "COREPACK_*");
    if (url) {
        node_add_registry(node, url);
        discover_token(node->discovery, discover_variable("COREPACK_NPM_TOKEN"), url);
        discover_token(node->discovery, discover_variable("COREPACK_NPM_PASSWORD"), url);
    }
    if (!path_is_folder(home))
        return NULL;
    autofree char *chosen = path_join(home, "lastKnownGood.json");
    carry_variable(node->discovery, "COREPACK_HOME", home);
    carry_file(node->discovery, chosen, NULL);
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        autofree char *folder = xasprintf("%s/v1/%s", home, tools[i]);
        autodir DIR *listing = host_list(folder, HOST_TRUSTED);
        unsigned count = 0;

        for (struct dirent *entry;
             listing && count++ < MAX_VERSIONS && (entry = file_next_entry(listing));) {
            autofree char *version = path_join(folder, entry->d_name);
            autofree char *script = path_join(version, "yarn.js");

            local_show(node->discovery, version);
            if (!yarn && path_exists(script))
                yarn = host_resolve(script, HOST_TRUSTED);
        }
    }
    return yarn;
}

static char *ask_default(struct node *node, const char *script)
{
    struct discovery as_yarn = {.tool = "yarn", .may_ask = node->discovery->may_ask};
    autotext struct text command = {0};

    text_add(&command, script ? ASK_BEFORE "node " : ASK_BEFORE);
    text_add_shell(&command, script ?: "yarn");
    text_add(&command, ASK_AFTER);
    autofree char *url = discover_ask(&as_yarn, command.data, NULL);
    if (!url || !discover_is_url(url))
        return NULL;
    node_add_registry(node, url);
    return take_memory(&url);
}

static bool is_classic(const char *program)
{
    autofree char *real = path_canonical(program);
    autofree char *bin = path_parent(real);
    autofree char *library = path_join(bin, "../lib/cli.js");

    return path_exists(library);
}

/* The nearest such file from the current folder up to the workspace, which the caller owns. */
static char *in_project(const struct discovery *discovery, const char *name)
{
    autofree char *here = getcwd(NULL, 0);
    autofree char *folder =
        xstrdup(here && path_within(here, discovery->workspace) ? here : discovery->workspace);

    for (;;) {
        autofree char *path = path_join(folder, name);

        if (path_exists(path))
            return take_memory(&path);
        if (string_equal(folder, discovery->workspace))
            return NULL;
        autofree char *lower = folder;
        folder = path_parent(lower);
    }
}

/* A box may have written the project's file, so it is only searched, and decides no access. */
static bool uses_pnp(const struct discovery *discovery, const char *users_linker)
{
    autofree char *path = in_project(discovery, ".yarnrc.yml");
    autotext struct text file = {0};
    const char *line = path && host_read(path, HOST_CONTAINED, MAX_FILE, &file)
                           ? strstr(text_string(&file), "nodeLinker:")
                           : NULL;
    const char *linker = line ? line + strlen("nodeLinker:") : users_linker ?: "pnp";

    linker += strspn(linker, " \t\"'");
    return string_after(linker, "pnp") && !string_after(linker, "pnpm");
}

/* It holds the packages of all the user's projects, so a project's file alone cannot ask for it. */
static void offer_cache(struct discovery *discovery, const char *cache)
{
    autofree char *fix = xasprintf("add --ro %s", cache);

    if (discovery->purpose == REGISTRY_ALLOW)
        local_show(discovery, cache);
    else
        discover_difference(discovery, DIFFERENCE_WARNS, cache,
                            error_of("the box lacks Yarn's cache, into which .pnp.cjs may point; "
                                     "it has the packages of all your projects"),
                            fix);
}

/*
 * With Plug'n'Play, .pnp.cjs points at archives in Yarn's cache, so both sides must see those. The
 * box may read the host's cache, and what it installs itself goes to the project's .yarn/cache.
 */
static void place_cache(struct node *node, const settings *variables, const settings *yaml)
{
    struct discovery *discovery = node->discovery;
    const char *set =
        settings_get(variables, "global-folder") ?: settings_get(yaml, "globalFolder");
    const char *usual =
        discover_variable("XDG_DATA_HOME") ? "$XDG_DATA_HOME/yarn/berry" : "~/.yarn/berry";
    autofree char *global = places_expand(set ?: usual, places_home());
    autofree char *cache = global ? path_join(global, "cache") : NULL;
    autofree char *loader = in_project(discovery, ".pnp.cjs");

    if (!uses_pnp(discovery,
                  settings_get(variables, "node-linker") ?: settings_get(yaml, "nodeLinker")))
        return;
    if (loader && cache && path_is_folder(cache)) {
        offer_cache(discovery, cache);
        carry_variable(discovery, "YARN_GLOBAL_FOLDER", global);
        carry_folder(discovery, global);
        if (discovery->may_download)
            carry_variable(discovery, "YARN_ENABLE_MIRROR", "false");
    }
    if (!discovery->may_download)
        return;
    carry_variable(discovery, "YARN_ENABLE_GLOBAL_CACHE", "false");
    discover_difference(discovery, DIFFERENCE_LISTED, "enableGlobalCache",
                        error_of("Yarn's enableGlobalCache is off, so that what a box installs "
                                 "also works outside; its archives go to .yarn/cache"),
                        "set nodeLinker to node-modules to do without them");
}

static bool is_below_home(const char *path)
{
    autofree char *folder = path_parent(path);

    return path_within(folder, places_real_home()) && !string_equal(folder, places_real_home());
}

/* Yarn also reads its files in each folder above the project. Only the user's own count. */
static void take_folders_above(struct node *node, const char *name, const char *usual)
{
    __attribute__((cleanup(strings_free))) strings classics =
        local_paths_above(node->discovery, ".yarnrc");
    __attribute__((cleanup(strings_free))) strings moderns =
        local_paths_above(node->discovery, name);

    vec_each (path, &classics) {
        autosource struct node_source classic = {0};

        if (!is_below_home(*path))
            continue;
        read_classic(node, *path, &classic);
        node_add_registry(node, settings_get(&classic.settings, "registry") ?: "");
    }
    vec_each (path, &moderns) {
        autosource struct node_source modern = {0};

        if (!is_below_home(*path))
            continue;
        node_read_yaml(node, *path, &modern);
        const char *url = settings_get(&modern.settings, "npmRegistryServer");
        node_add_registry(node, url ?: "");
        take_modern(node, &modern, url ?: usual);
    }
}

char *node_discover_yarn(struct node *node)
{
    autosource struct node_source variables = {0};
    autosource struct node_source classic = {0};
    autosource struct node_source modern = {0};
    const char *name = discover_variable("YARN_RC_FILENAME") ?: ".yarnrc.yml";
    autofree char *path = xasprintf("~/%s", name);
    autofree char *downloaded = take_corepack(node);
    autofree char *program = host_find_program("yarn", NULL);
    autofree char *state = places_expand("~/.yarn/berry", "/");

    node_read_variables(node, "YARN_", &variables);
    read_classic(node, "~/.yarnrc", &classic);
    node_read_yaml(node, path, &modern);
    const char *old = settings_get(&variables.settings, "registry")
                          ?: settings_get(&classic.settings, "registry");
    const char *new = settings_get(&variables.settings, "npm-registry-server")
                          ?: settings_get(&modern.settings, "npmRegistryServer");
    node_add_registry(node, old ?: "");
    node_add_registry(node, new ?: "");
    node->other_default |= old || new;

    /* Yarn 1 also takes npm's registry, and starts a later version in a project that names one. */
    bool has_classic = program && is_classic(program);
    bool has_modern = downloaded || (program && (!has_classic || path_exists(state)));
    bool needs_default = (program && !old && !new && !node->registry) ||
                         (has_classic && !old && !node->registry) || (has_modern && !new) ||
                         (program && node->discovery->purpose == REGISTRY_REFUSE);
    char *usual = needs_default && node->discovery->purpose != REGISTRY_SETTINGS
                      ? ask_default(node, downloaded)
                      : NULL;

    take_modern(node, &modern, new ?: usual);
    take_modern(node, &variables, new ?: usual);
    if (has_modern || program) {
        take_folders_above(node, name, new ?: usual);
        place_cache(node, &variables.settings, &modern.settings);
    }
    return usual;
}
