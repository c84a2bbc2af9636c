/* cargo's registries, and the one that replaces its default. */
#include <ctype.h>
#include <string.h>

#include "policy/registry/learn.h"

#define SEED "~/.cargo/config.toml with "

enum {
    MAX_REPLACEMENTS = 8,
};

static const char *token_of(const settings *config, const char *name)
{
    autofree char *variable = xasprintf("CARGO_REGISTRIES_%s_TOKEN", name);

    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return learn_variable(variable) ?: settings_get(config, "registries.%s.token", name);
}

/* cargo knows the same thing as a [source] and under [registries], where it can have a token. */
static void add_registry(struct lesson *lesson, const settings *config, const char *name,
                         const char *index, bool is_source)
{
    const char *sparse = string_after(index, "sparse+");
    const char *url = sparse ?: index;

    if (!learn_is_url(url))
        return;
    autofree char *shown = learn_url(lesson, url);
    const char *token = is_source ? NULL : learn_token(lesson, token_of(config, name), url);
    learn_allow_reading(lesson, url, "index");
    if (!sparse)
        learn_allow(lesson, "POST", url, "/git-upload-pack");
    learn_line(lesson, "seed", SEED "%s.'%s'.%s = '%s%s'", is_source ? "source" : "registries",
               name, is_source ? "registry" : "index", sparse ? "sparse+" : "", shown);
    if (!token)
        return;
    learn_line(lesson, "seed", SEED "registries.'%s'.token = '%s'", name, token);
    learn_line(lesson, "seed", SEED "registries.'%s'.credential-provider = 'cargo:token'", name);
}

static void read_config(struct lesson *lesson, settings *config)
{
    static const char *const names[] = {"config.toml", "config", "credentials.toml", "credentials"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        autofree char *path =
            xasprintf("%s/%s", learn_variable("CARGO_HOME") ? "$CARGO_HOME" : "~/.cargo", names[i]);
        learn_settings(lesson, path, SETTINGS_TOML, config);
    }
}

/* False if nothing replaces the default. */
static bool add_replacement(struct lesson *lesson, const settings *config)
{
    const char *name = NULL;
    const char *next;

    for (int i = 0; i < MAX_REPLACEMENTS; i++)
        if ((next = settings_get(config, "source.%s.replace-with", name ?: "crates-io")))
            name = next;
    const char *source = name ? settings_get(config, "source.%s.registry", name) : NULL;
    const char *registry = name ? settings_get(config, "registries.%s.index", name) : NULL;
    if (!source && !registry)
        return false;
    if (source)
        add_registry(lesson, config, name, source, true);
    learn_line(lesson, "seed", SEED "source.crates-io.replace-with = '%s'", name);
    return true;
}

void learn_cargo(struct lesson *lesson)
{
    autosettings settings config = {0};

    read_config(lesson, &config);
    vec_each (setting, &config) {
        const char *rest = string_after(setting->key, "registries.");
        autofree char *name = rest ? xstrndup(rest, strcspn(rest, ".")) : NULL;

        if (name && settings_get(&config, "registries.%s.index", name) == setting->value)
            add_registry(lesson, &config, name, setting->value, false);
    }
    lesson->needs_default = !add_replacement(lesson, &config);
}
