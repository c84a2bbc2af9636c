/* SPDX-License-Identifier: MIT */
/* The settings of npm, pnpm, Yarn and Bun that name something which a box does not have. */
#include <string.h>

#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/proxy_route.h"
#include "registry/local.h"
#include "registry/node.h"

typedef void adapter(struct node *node, struct node_source *source, const struct setting *setting);

static void leave_out(struct node *node, struct node_source *source, const struct setting *setting,
                      enum difference_level level, const char *why, const char *fix)
{
    const char *joint = strrchr(setting->key, '\t');
    const char *name = joint ? joint + 1 : setting->key;
    const char *where = source->path ?: settings_get(&source->names, "%s", setting->key);

    node_omit(node, source, setting->key);
    /* With no preset, the box may never install anything. */
    if (node->discovery->purpose == REGISTRY_SETTINGS)
        level = DIFFERENCE_LISTED;
    discover_difference(node->discovery, level, name,
                        error_of("%s: %s is left out, since %s", where, name, why), fix);
}

static void adapt_proxy(struct node *node, struct node_source *source,
                        const struct setting *setting)
{
    leave_out(node, source, setting,
              proxy_route_has_variable() ? DIFFERENCE_LISTED : DIFFERENCE_WARNS,
              "a box uses only the proxy in --proxy or https_proxy", "export https_proxy=URL");
}

static void adapt_client_key(struct node *node, struct node_source *source,
                             const struct setting *setting)
{
    leave_out(node, source, setting, DIFFERENCE_WARNS,
              "agentjail cannot broker a client certificate", "use a token for this registry");
}

static void adapt_inline_ca(struct node *node, struct node_source *source,
                            const struct setting *setting)
{
    leave_out(node, source, setting, DIFFERENCE_WARNS, "the box must trust agentjail's CA",
              "put the certificates in a file, and set cafile to it");
}

static void adapt_strictness(struct node *node, struct node_source *source,
                             const struct setting *setting)
{
    if (string_equal(setting->value, "false") && node->discovery->purpose == REGISTRY_ALLOW)
        leave_out(node, source, setting, DIFFERENCE_LISTED,
                  "agentjail always checks a registry's certificate", "set cafile to its CA");
}

/* The path in a setting, which the caller owns. A relative one starts beside the file. */
static char *path_in(const struct node_source *source, const struct setting *setting)
{
    autofree char *file = source->path ? places_expand(source->path, "/") : NULL;
    autofree char *folder = file ? path_parent(file) : xstrdup(places_home());

    return places_expand(setting->value, folder);
}

/* agentjail checks the registry with this file, and gives the box a bundle that includes it. */
static void adapt_ca_file(struct node *node, struct node_source *source,
                          const struct setting *setting)
{
    autofree char *path = path_in(source, setting);

    if (!path || (!source->path && node_key_is(setting->key, "cafile")))
        return;
    if (node->discovery->purpose == REGISTRY_SETTINGS) {
        local_show(node->discovery, path);
    } else if (node->ca_file && !string_equal(node->ca_file, path)) {
        leave_out(node, source, setting, DIFFERENCE_WARNS, "another file of CAs is in use",
                  "name one file with all the certificates in each tool's settings");
        return;
    } else {
        node_omit(node, source, setting->key);
    }
    if (!node->ca_file && !discover_variable("npm_config_cafile"))
        carry_variable(node->discovery, "npm_config_cafile", path);
    if (!node->ca_file)
        node->ca_file = take_memory(&path);
}

static void adapt_cache(struct node *node, struct node_source *source,
                        const struct setting *setting)
{
    (void)source;
    if (*setting->value == '/')
        carry_folder(node->discovery, setting->value);
}

static void adapt_script(struct node *node, struct node_source *source,
                         const struct setting *setting)
{
    autofree char *path = path_in(source, setting);

    if (path && strchr(setting->value, '/'))
        local_show(node->discovery, path);
}

static const struct {
    const char *name;
    adapter *adapt;
} adapters[] = {
    {"proxy", adapt_proxy},
    {"httpproxy", adapt_proxy},
    {"httpsproxy", adapt_proxy},
    {"localaddress", adapt_proxy},
    {"key", adapt_client_key},
    {"keyfile", adapt_client_key},
    {"httpskeyfilepath", adapt_client_key},
    {"cert", adapt_client_key},
    {"certfile", adapt_client_key},
    {"httpscertfilepath", adapt_client_key},
    {"ca", adapt_inline_ca},
    {"cafile", adapt_ca_file},
    {"cafilepath", adapt_ca_file},
    {"httpscafilepath", adapt_ca_file},
    {"strictssl", adapt_strictness},
    {"enablestrictssl", adapt_strictness},
    {"cache", adapt_cache},
    {"cachedir", adapt_cache},
    {"cachefolder", adapt_cache},
    {"globalfolder", adapt_cache},
    {"logsdir", adapt_cache},
    {"statedir", adapt_cache},
    {"storedir", adapt_cache},
    {"globalpnpmfile", adapt_script},
    {"initmodule", adapt_script},
    {"scriptshell", adapt_script},
    {"yarnpath", adapt_script},
};

void node_adapt(struct node *node, struct node_source *source)
{
    vec_each (setting, &source->settings) {
        const char *value = setting->value;
        bool nested =
            strchr(setting->key, '\t') && !string_after(setting->key, "networkSettings\t");

        if (!*value || string_equal(value, "null"))
            continue;
        if (string_equal(setting->key, "plugins\t-") ||
            string_equal(setting->key, "plugins\t-\tpath"))
            adapt_script(node, source, setting);
        for (size_t i = 0; !nested && i < ARRAY_LEN(adapters); i++)
            if (node_key_is(setting->key, adapters[i].name) &&
                (!string_equal(value, "false") || adapters[i].adapt == adapt_strictness))
                adapters[i].adapt(node, source, setting);
    }
}
