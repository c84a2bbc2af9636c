/* SPDX-License-Identifier: MIT */
#include "registry/node.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "formats/yaml.h"
#include "host/command.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/secret_value.h"
#include "registry/scrub.h"

enum {
    HELPER_TIMEOUT_MS = 20000,
};

void node_source_free(struct node_source *source)
{
    settings_free(&source->settings);
    settings_free(&source->names);
}

void node_expand(settings *list)
{
    vec_each (setting, list) {
        autowiped char *written = setting->value;

        setting->value = discover_expand(written, "${");
    }
}

void node_read_npmrc(struct node *node, const char *path, const char *place,
                     struct node_source *source)
{
    source->path = path;
    source->contents =
        carry_settings(node->discovery, path, place, SETTINGS_FLAT, &source->settings);
    node_expand(&source->settings);
}

void node_read_yaml(struct node *node, const char *path, struct node_source *source)
{
    source->path = path;
    source->contents = carry_file(node->discovery, path, NULL);
    if (source->contents)
        yaml_parse(text_string(source->contents), &source->settings);
    node_expand(&source->settings);
    vec_each (setting, &source->settings)
        if (scrub_is_credential(setting->key, setting->value))
            carry_withhold(node->discovery, setting->value);
}

void node_read_variables(struct node *node, const char *prefix, struct node_source *source)
{
    autofree char *glob = xasprintf("%s*", prefix);

    carry_variables(node->discovery, glob);
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));

        if (strncasecmp(name, prefix, strlen(prefix)) != 0 || !discover_variable(name))
            continue;
        autofree char *key = xstrdup(name + strlen(prefix));
        for (char *at = key; *at && *key != '/'; at++)
            *at = (char)(*at == '_' && at > key ? '-' : tolower((unsigned char)*at));
        settings_add(&source->settings, key, discover_variable(name));
        settings_add(&source->names, key, name);
    }
}

static const char *last_part(const char *key)
{
    const char *joint = strrchr(key, *YAML_JOINT);

    return joint ? joint + 1 : key;
}

void node_omit(struct node *node, struct node_source *source, const char *key)
{
    autofree char *written = xstrndup(last_part(key), strcspn(last_part(key), "["));

    if (source->contents)
        carry_omit(source->contents, written);
    vec_each (name, &source->names)
        if (string_equal(name->key, key))
            carry_variable(node->discovery, name->value, NULL);
}

bool node_key_is(const char *key, const char *name)
{
    const char *at = last_part(key);

    for (at = strrchr(at, ':') ? strrchr(at, ':') + 1 : at; *at && *at != '['; at++)
        if (*at != '-' && *at != '_' && tolower((unsigned char)*at) != *name++)
            return false;
    return !*name;
}

void node_add_registry(struct node *node, const char *url)
{
    if (!*url || node->discovery->purpose == REGISTRY_SETTINGS)
        return;
    free(discover_url(node->discovery, url));
    discover_allow_reading(node->discovery, url, NULL);
    vec_push(&node->registries, xstrdup(url));
}

/* Tools decode the login and encode it again, so only the password in it is replaced. */
void node_add_basic(struct node *node, const char *login, const char *url)
{
    bool encoded = !strchr(login, ':');
    autowiped char *plain = encoded ? secret_value_from_base64(login) : xstrdup(login);
    char *colon = strchr(plain, ':');

    if (!colon) {
        discover_token(node->discovery, login, url);
        return;
    }
    *colon = '\0';
    const char *placeholder = discover_token(node->discovery, colon[1] ? colon + 1 : plain, url);
    if (!placeholder)
        return;
    autofree char *pair =
        xasprintf("%s:%s", colon[1] ? plain : placeholder, colon[1] ? placeholder : "");
    autofree char *for_box = encoded ? secret_value_to_base64(pair, strlen(pair)) : xstrdup(pair);
    carry_respell(node->discovery, login, for_box);
}

/* pnpm's tokenHelper runs outside, once, and the box gets a token in its place. */
static void run_token_helper(struct node *node, struct node_source *source,
                             const struct setting *helper)
{
    autofree char *key = xasprintf("%.*s_authToken",
                                   (int)(strlen(helper->key) - strlen("tokenHelper")), helper->key);
    autofree char *program = xstrndup(helper->value, strcspn(helper->value, " "));
    char output[SECRET_VALUE_ROOM] = "";
    struct host_command job = {helper->value, .output = output, .size = sizeof(output),
                               .milliseconds = HELPER_TIMEOUT_MS, .cancel = -1};
    struct error cause;

    node_omit(node, source, helper->key);
    if (node->discovery->purpose != REGISTRY_ALLOW)
        return;
    if (!host_trusts_command(program, &cause) || !host_command_run(&job, &cause)) {
        discover_difference(
            node->discovery, DIFFERENCE_WARNS, helper->key,
            error_of("%s: pnpm's tokenHelper gave no token: %s", source->path, cause.what),
            "run it by hand to see why");
        return;
    }
    const char *token = string_trim(output);
    token = string_after(token, "Bearer ") ?: token;
    carry_withhold(node->discovery, token);
    if (*token && !strchr(token, '\n') && settings_add(&node->logins, key, token))
        text_printf(source->contents, "\n%s=%s\n", key, token);
    explicit_bzero(output, sizeof(output));
}

void node_take_npmrc(struct node *node, struct node_source *source)
{
    vec_each (setting, &source->settings) {
        const char *key = setting->key;

        if (settings_get(&source->settings, "%s", key) != setting->value)
            continue;
        if (*key == '@' && node_key_is(key, "registry")) {
            node_add_registry(node, setting->value);
        } else if (source->contents && string_ends_with(key, "tokenHelper")) {
            run_token_helper(node, source, setting);
        } else if (node_key_is(key, "authtoken") || node_key_is(key, "auth") ||
                   node_key_is(key, "password")) {
            /* A registry would refuse a stand-in even for a package that needs no login. */
            if (node->discovery->purpose == REGISTRY_SETTINGS)
                node_omit(node, source, key);
            else if (*setting->value != '{')
                settings_add(&node->logins, key, setting->value);
        }
    }
}
