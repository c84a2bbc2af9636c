/* npm's registries, for every scope. pnpm, Yarn 1 and Bun read the same file. */
#include <stdlib.h>
#include <string.h>

#include "policy/registry/learn.h"
#include "policy/secret_value.h"

/* Without these options npm would leave a log and a cache in the home. */
#define ASK "npm config get registry --cache=/dev/null --logs-max=0 --update-notifier=false"

/* npm takes the credential whose key, "//HOST/PATH/", is the longest start of the URL. */
static void add_credential(struct lesson *lesson, const settings *npmrc, const char *url)
{
    static const char *const fields[] = {"_authToken", "_auth"};
    const char *own = strstr(url, "//");
    autofree char *place = xstrdup(own);

    for (char *end = strchr(place, '\0'); end > place + 1; end = strrchr(place, '/')) {
        *end = '\0';
        for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
            const char *found = settings_get(npmrc, "%s/:%s", place, fields[i])
                                    ?: settings_get(npmrc, "%s:%s", place, fields[i]);
            const char *placeholder = learn_token(lesson, found, url);

            if (placeholder) {
                learn_line(lesson, "seed", "~/.npmrc with %s%s:%s=%s", own,
                           string_ends_with(own, "/") ? "" : "/", fields[i], placeholder);
                return;
            }
        }
    }
}

/* Returns the URL for the box. */
static char *add_registry(struct lesson *lesson, const settings *npmrc, const char *key,
                          const char *url)
{
    char *shown = learn_url(lesson, url);

    learn_allow_reading(lesson, url, NULL);
    learn_line(lesson, "seed", "~/.npmrc with %s=%s", key, shown);
    if (!lesson->failed && string_equal(shown, url))
        add_credential(lesson, npmrc, url);
    return shown;
}

static void read_npmrc(struct lesson *lesson, settings *npmrc)
{
    const char *path = learn_variable("npm_config_userconfig")   ? "$npm_config_userconfig"
                       : learn_variable("NPM_CONFIG_USERCONFIG") ? "$NPM_CONFIG_USERCONFIG"
                                                                 : "~/.npmrc";

    learn_settings(lesson, path, SETTINGS_FLAT, npmrc);
    vec_each (setting, npmrc) {
        autowiped char *written = setting->value;
        setting->value = learn_expand(written, "${");
    }
}

void learn_npm(struct lesson *lesson)
{
    autosettings settings npmrc = {0};
    const char *given =
        learn_variable("npm_config_registry") ?: learn_variable("NPM_CONFIG_REGISTRY");

    read_npmrc(lesson, &npmrc);
    const char *url = given ?: settings_get(&npmrc, "registry");
    autowiped char *asked =
        url ? NULL : learn_ask(lesson, ASK, "install npm, or put registry=URL in ~/.npmrc");
    if (!url && !asked)
        return;
    autofree char *shown = add_registry(lesson, &npmrc, "registry", url ?: asked);
    /* As outside, a project's .npmrc overrides the user's file, but not the variable. */
    if (given)
        learn_line(lesson, "env", "npm_config_registry=%s", shown);
    learn_line(lesson, "env", "YARN_NPM_REGISTRY_SERVER=%s", shown);
    learn_line(lesson, "env", "COREPACK_NPM_REGISTRY=%s", shown);
    vec_each (setting, &npmrc) {
        if (*setting->key == '@' && string_ends_with(setting->key, ":registry") &&
            settings_get(&npmrc, "%s", setting->key) == setting->value)
            free(add_registry(lesson, &npmrc, setting->key, setting->value));
    }
}
