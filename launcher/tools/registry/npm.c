/* npm's registries, for every scope. pnpm, Yarn 1 and Bun read the same file. */
#include <stdlib.h>
#include <string.h>

#include "tools/registry/discover.h"
#include "policy/secret_value.h"

/* Without these options npm would leave a log and a cache in the home. */
#define ASK "npm config get registry --cache=/dev/null --logs-max=0 --update-notifier=false"
/* Otherwise npm would read the user's file, even where a box can write it. */
#define ASK_BLIND ASK " --global --userconfig=/dev/null/npmrc"
#define ASK_DEFAULT "unset npm_config_registry NPM_CONFIG_REGISTRY; " ASK_BLIND

static const char *field_of(const settings *npmrc, const char *place, const char *field)
{
    return settings_get(npmrc, "%s/:%s", place, field)
               ?: settings_get(npmrc, "%s:%s", place, field);
}

static void seed_field(struct lesson *lesson, const char *url, const char *field, const char *value)
{
    learn_line(lesson, "seed", "~/.npmrc with %s%s:%s=%s", strstr(url, "//"),
               string_ends_with(url, "/") ? "" : "/", field, value);
}

static bool add_token(struct lesson *lesson, const settings *npmrc, const char *place,
                      const char *field, const char *url)
{
    const char *placeholder = learn_token(lesson, field_of(npmrc, place, field), url);

    if (placeholder)
        seed_field(lesson, url, field, placeholder);
    return placeholder != NULL;
}

static bool add_login(struct lesson *lesson, const settings *npmrc, const char *place,
                      const char *url)
{
    const char *user = field_of(npmrc, place, "username");
    autowiped char *password = secret_value_from_base64(field_of(npmrc, place, "_password") ?: "");
    const char *placeholder = user ? learn_token(lesson, password, url) : NULL;

    if (!placeholder)
        return false;
    autofree char *encoded = secret_value_to_base64(placeholder, strlen(placeholder));
    seed_field(lesson, url, "username", user);
    seed_field(lesson, url, "_password", encoded);
    return true;
}

/* npm takes the credential whose key, "//HOST/PATH/", is the longest start of the URL. */
static void add_credential(struct lesson *lesson, const settings *npmrc, const char *url)
{
    autofree char *place = xstrdup(strstr(url, "//"));

    for (char *end = strchr(place, '\0'); end > place + 1; end = strrchr(place, '/')) {
        *end = '\0';
        if (add_token(lesson, npmrc, place, "_authToken", url) ||
            add_token(lesson, npmrc, place, "_auth", url) || add_login(lesson, npmrc, place, url))
            return;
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

static bool read_npmrc(struct lesson *lesson, settings *npmrc)
{
    const char *path = learn_variable("npm_config_userconfig")   ? "$npm_config_userconfig"
                       : learn_variable("NPM_CONFIG_USERCONFIG") ? "$NPM_CONFIG_USERCONFIG"
                                                                 : "~/.npmrc";

    bool found = learn_settings(lesson, path, SETTINGS_FLAT, npmrc);
    vec_each (setting, npmrc) {
        autowiped char *written = setting->value;
        setting->value = learn_expand(written, "${");
    }
    return found;
}

void learn_npm(struct lesson *lesson)
{
    autosettings settings npmrc = {0};
    const char *given =
        learn_variable("npm_config_registry") ?: learn_variable("NPM_CONFIG_REGISTRY");

    const char *question = read_npmrc(lesson, &npmrc) ? ASK : ASK_BLIND;
    const char *url = given ?: settings_get(&npmrc, "registry");
    autowiped char *asked =
        url ? NULL : learn_ask(lesson, question, "install npm, or put registry=URL in ~/.npmrc");
    if (!url && !asked)
        return;
    autofree char *shown = add_registry(lesson, &npmrc, "registry", url ?: asked);
    autowiped char *usual = url && lesson->refuses ? learn_ask(lesson, ASK_DEFAULT, NULL) : NULL;
    if (usual)
        learn_allow_reading(lesson, usual, NULL);
    /* As outside, a project's .npmrc overrides the user's file, but not the variable. */
    if (given)
        learn_line(lesson, "env", "npm_config_registry=%s", shown);
    learn_line(lesson, "env", "YARN_NPM_REGISTRY_SERVER=%s", shown);
    learn_line(lesson, "env", "COREPACK_NPM_REGISTRY=%s", shown);
    /* Without this, Yarn 1 sends no credential for a package that has no scope. */
    if (string_equal(settings_get(&npmrc, "always-auth"), "true"))
        learn_line(lesson, "seed", "~/.npmrc with always-auth=true");
    vec_each (setting, &npmrc) {
        if (*setting->key == '@' && string_ends_with(setting->key, ":registry") &&
            settings_get(&npmrc, "%s", setting->key) == setting->value)
            free(add_registry(lesson, &npmrc, setting->key, setting->value));
    }
}
