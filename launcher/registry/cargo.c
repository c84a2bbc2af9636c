/* cargo's registries, and the one that replaces its default. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "registry/discover.h"

#define PREFIX "CARGO_REGISTRIES_"
#define CONFIG_FILE "~/.cargo/config.toml with "

enum {
    MAX_REPLACEMENTS = 8,
};

/* A variable overrides the files. */
static const char *field_of(const settings *config, const char *name, const char *field)
{
    autofree char *variable = xasprintf(PREFIX "%s_%s", name, field);

    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return discover_variable(variable) ?: settings_get(config, "registries.%s.%s", name, field);
}

/* For a name as it stands in a variable. */
static const char *token_of(const settings *config, const char *name)
{
    autofree char *spelt = xstrdup(name);

    string_lower(spelt);
    const char *token = field_of(config, spelt, "token");
    for (char *at = spelt; (at = strchr(at, '_'));)
        *at = '-';
    return token ?: field_of(config, spelt, "token");
}

static const char *url_of(const char *index)
{
    return string_after(index, "sparse+") ?: index;
}

/* Returns `index` as the box is to see it, which the caller owns; NULL if it is not a URL. */
static char *allow_index(struct discovery *discovery, const char *index)
{
    const char *url = url_of(index);

    if (!discover_is_url(url))
        return NULL;
    autofree char *for_box = discover_url(discovery, url);
    discover_allow_reading(discovery, url, "index");
    if (url == index)
        discover_allow(discovery, "POST", url, "/git-upload-pack");
    return xasprintf("%.*s%s", (int)(url - index), index, for_box);
}

static void add_registry(struct discovery *discovery, const settings *config, const char *name,
                         const char *index)
{
    autofree char *for_box = allow_index(discovery, index);

    if (!for_box)
        return;
    const char *token = discover_token(discovery, field_of(config, name, "token"), url_of(index));
    discover_line(discovery, "write", CONFIG_FILE "registries.'%s'.index = '%s'", name, for_box);
    if (!token)
        return;
    discover_line(discovery, "write", CONFIG_FILE "registries.'%s'.token = '%s'", name, token);
    discover_line(discovery, "write",
                  CONFIG_FILE "registries.'%s'.credential-provider = 'cargo:token'", name);
}

/* A variable does not tell "-" from "_" in the name, so the box gets variables too. */
static void add_variable(struct discovery *discovery, const settings *config, const char *entry)
{
    const char *rest = string_after(entry, PREFIX);
    const char *end = rest ? strstr(rest, "_INDEX=") : NULL;

    if (!end || end > strchr(rest, '='))
        return;
    const char *index = strchr(end, '=') + 1;
    autofree char *name = xstrndup(rest, (size_t)(end - rest));
    autofree char *for_box = allow_index(discovery, index);
    if (!for_box)
        return;
    const char *token = discover_token(discovery, token_of(config, name), url_of(index));
    discover_line(discovery, "env", PREFIX "%s_INDEX=%s", name, for_box);
    if (!token)
        return;
    discover_line(discovery, "env", PREFIX "%s_TOKEN=%s", name, token);
    discover_line(discovery, "env", PREFIX "%s_CREDENTIAL_PROVIDER=cargo:token", name);
}

static void read_config(struct discovery *discovery, settings *config)
{
    static const char *const names[] = {"config.toml", "config", "credentials.toml", "credentials"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        autofree char *path = xasprintf(
            "%s/%s", discover_variable("CARGO_HOME") ? "$CARGO_HOME" : "~/.cargo", names[i]);
        discover_settings(discovery, path, SETTINGS_TOML, config);
    }
}

/* False if nothing replaces the default. */
static bool add_replacement(struct discovery *discovery, const settings *config)
{
    const char *name = NULL;
    const char *next;

    for (int i = 0; i < MAX_REPLACEMENTS; i++)
        if ((next = settings_get(config, "source.%s.replace-with", name ?: "crates-io")))
            name = next;
    const char *source = name ? settings_get(config, "source.%s.registry", name) : NULL;
    const char *registry = name ? field_of(config, name, "index") : NULL;
    if (!source && !registry)
        return false;
    autofree char *for_box = source ? allow_index(discovery, source) : NULL;
    if (for_box)
        discover_line(discovery, "write", CONFIG_FILE "source.'%s'.registry = '%s'", name, for_box);
    discover_line(discovery, "write", CONFIG_FILE "source.crates-io.replace-with = '%s'", name);
    return true;
}

void discover_cargo(struct discovery *discovery)
{
    autosettings settings config = {0};

    read_config(discovery, &config);
    vec_each (setting, &config) {
        const char *rest = string_after(setting->key, "registries.");
        autofree char *name = rest ? xstrndup(rest, strcspn(rest, ".")) : NULL;

        if (name && field_of(&config, name, "index") == setting->value)
            add_registry(discovery, &config, name, setting->value);
    }
    for (char **entry = environ; *entry; entry++)
        add_variable(discovery, &config, *entry);
    discovery->needs_default = !add_replacement(discovery, &config);
}
