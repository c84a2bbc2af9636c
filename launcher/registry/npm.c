/* SPDX-License-Identifier: MIT */
/* npm's configuration. It also leads the readers for pnpm, Yarn and Bun; see node.h. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/hostname.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/secret_value.h"
#include "registry/hard_links.h"
#include "registry/node.h"

/* Without these options npm would take the home for a project, and leave a log and cache there. */
#define ASK \
    "npm config get registry --global --cache=/dev/null --logs-max=0 --update-notifier=false"
/* Otherwise npm would read the user's file, even where a box can write it. */
#define ASK_BLIND ASK " --userconfig=/dev/null/npmrc"
#define ASK_DEFAULT "unset npm_config_registry NPM_CONFIG_REGISTRY; " ASK_BLIND

#define SYSTEM_NPMRC "/etc/npmrc"

/* Where "SCHEME://LOGIN@HOST/PATH" has its host. */
static const char *host_of(const char *url)
{
    const char *login = strstr(url, "//") ? strstr(url, "//") + strlen("//") : url;
    const char *at = memrchr(login, '@', strcspn(login, "/"));

    return at ? at + 1 : login;
}

static void add_login(struct node *node, const struct setting *login, const char *url)
{
    if (node_key_is(login->key, "auth")) {
        node_add_basic(node, login->value, url);
    } else if (!node_key_is(login->key, "password")) {
        discover_token(node->discovery, login->value, url);
    } else {
        autowiped char *password = secret_value_from_base64(login->value);
        const char *placeholder = discover_token(node->discovery, password, url);
        autofree char *encoded =
            placeholder ? secret_value_to_base64(placeholder, strlen(placeholder)) : NULL;

        if (encoded)
            carry_respell(node->discovery, login->value, encoded);
    }
}

/*
 * A login for "//HOST/PATH/" goes to that host, in the clear only if a registry there is so
 * configured. A project may name a registry that the user's files do not, so it need not be known.
 */
static void add_placed_login(struct node *node, const struct setting *login)
{
    const char *host = host_of(login->key);
    size_t length = strcspn(host, "/");
    bool known = false;

    if (!host[length])
        length = (size_t)((strrchr(host, ':') ?: host) - host);
    vec_each (registry, &node->registries) {
        if (strcspn(host_of(*registry), "/") == length &&
            strncasecmp(host_of(*registry), host, length) == 0) {
            add_login(node, login, *registry);
            known = true;
        }
    }
    autofree char *url = xasprintf("https://%.*s", (int)length, host);
    if (!known && hostname_normalize(host, strcspn(host, ":/"), (char[HOSTNAME_SIZE]){0}))
        add_login(node, login, url);
}

/* Yarn 1 sends the login for npm's built-in registry to its own, which serves the same packages. */
static void add_logins(struct node *node, const char *registry, const char *yarns)
{
    vec_each (login, &node->logins) {
        bool placed = strstr(login->key, "//") != NULL;
        const char *host = registry ? host_of(registry) : "";

        if (placed)
            add_placed_login(node, login);
        else if (registry)
            add_login(node, login, registry);
        if (yarns && registry && !node->registry &&
            (!placed || strncmp(host_of(login->key), host, strcspn(host, "/") + 1) == 0))
            add_login(node, login, yarns);
    }
}

/* The path of the file that an npm installation has for all its users. The caller owns it. */
static char *global_npmrc(const settings *variables, const settings *npmrc)
{
    const char *named =
        settings_get(variables, "globalconfig") ?: settings_get(npmrc, "globalconfig");
    const char *prefix = settings_get(variables, "prefix")
                             ?: settings_get(npmrc, "prefix") ?: discover_variable("PREFIX");
    autofree char *program = named || prefix ? NULL : host_find_program("node", NULL);
    autofree char *real = program ? path_canonical(program) : NULL;
    autofree char *bin = real ? path_parent(real) : NULL;
    autofree char *folder = prefix ? places_expand(prefix, "/") : bin ? path_parent(bin) : NULL;

    if (named)
        return places_expand(named, "/");
    return folder ? path_join(folder, "etc/npmrc") : NULL;
}

static char *ask_registry(struct node *node, bool has_npmrc)
{
    autofree char *npm = node->other_default ? host_find_program("npm", NULL) : NULL;

    if (node->other_default && !npm)
        return NULL;
    return discover_ask(node->discovery, has_npmrc ? ASK : ASK_BLIND,
                        "install npm, or put registry=URL in ~/.npmrc");
}

static const char *user_npmrc(void)
{
    if (discover_variable("npm_config_userconfig"))
        return "$npm_config_userconfig";
    return discover_variable("NPM_CONFIG_USERCONFIG") ? "$NPM_CONFIG_USERCONFIG" : "~/.npmrc";
}

void discover_npm(struct discovery *discovery)
{
    struct node node = {.discovery = discovery};
    autosource struct node_source variables = {0};
    autosource struct node_source user = {0};
    autosource struct node_source global = {0};
    autosource struct node_source system = {0};
    struct node_source *sources[] = {&variables, &user, &global, &system};

    node_read_variables(&node, "npm_config_", &variables);
    node_read_npmrc(&node, user_npmrc(), NULL, &user);
    autofree char *global_path = global_npmrc(&variables.settings, &user.settings);
    if (global_path)
        node_read_npmrc(&node, global_path, NULL, &global);
    /* Distributions build their npm to look here instead. */
    if (!string_equal(global_path, SYSTEM_NPMRC))
        node_read_npmrc(&node, SYSTEM_NPMRC, NULL, &system);
    /* A kept home may hold the copy of a file that is gone. */
    if (!user.contents && discovery->purpose == REGISTRY_ALLOW)
        carry_new_file(discovery, "~/.npmrc");
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        const char *url = settings_get(&sources[i]->settings, "registry");

        /* Whether the installed npm reads the last file is found out by asking it. */
        if (url && *url && !node.registry && sources[i] != &system) {
            node.registry = xstrdup(url);
            node_add_registry(&node, url);
        }
        node_take_npmrc(&node, sources[i]);
        node_adapt(&node, sources[i]);
    }
    node_discover_pnpm(&node, &user);
    node_discover_bun(&node);
    hard_links_check_node(discovery);
    autofree char *yarns = node_discover_yarn(&node);
    autofree char *usual = !node.registry ? ask_registry(&node, user.contents != NULL)
                           : discovery->purpose == REGISTRY_REFUSE
                               ? discover_ask(discovery, ASK_DEFAULT, NULL)
                               : NULL;
    if (usual)
        node_add_registry(&node, usual);
    add_logins(&node, node.registry ?: usual, yarns);
    if (discovery->purpose == REGISTRY_ALLOW)
        discover_difference(discovery, DIFFERENCE_LISTED, "audit",
                            error_of("npm's audit is off, since it uploads the list of packages"),
                            "run `npm audit` outside the box");
    strings_free(&node.registries);
    settings_free(&node.logins);
    free(node.registry);
    free(node.ca_file);
}
