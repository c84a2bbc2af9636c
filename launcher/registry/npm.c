/* npm's registries, for every scope. pnpm, Yarn 1 and Bun read the same file. */
#include <stdlib.h>
#include <string.h>

#include "policy/secret_value.h"
#include "registry/carry.h"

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

static void write_field(struct discovery *discovery, const char *url, const char *field,
                        const char *value)
{
    discover_line(discovery, "write", "~/.npmrc with %s%s:%s=%s", strstr(url, "//"),
                  string_ends_with(url, "/") ? "" : "/", field, value);
}

static bool add_token(struct discovery *discovery, const settings *npmrc, const char *place,
                      const char *field, const char *url)
{
    const char *placeholder = discover_token(discovery, field_of(npmrc, place, field), url);

    if (placeholder)
        write_field(discovery, url, field, placeholder);
    return placeholder != NULL;
}

static bool add_login(struct discovery *discovery, const settings *npmrc, const char *place,
                      const char *url)
{
    const char *user = field_of(npmrc, place, "username");
    autofree char *password = secret_value_from_base64(field_of(npmrc, place, "_password") ?: "");
    const char *placeholder = user ? discover_token(discovery, password, url) : NULL;

    if (!placeholder)
        return false;
    autofree char *encoded = secret_value_to_base64(placeholder, strlen(placeholder));
    write_field(discovery, url, "username", user);
    write_field(discovery, url, "_password", encoded);
    return true;
}

/* npm takes the credential whose key, "//HOST/PATH/", is the longest start of the URL. */
static void add_credential(struct discovery *discovery, const settings *npmrc, const char *url)
{
    autofree char *place = xstrdup(strstr(url, "//"));

    for (char *end = strchr(place, '\0'); end > place + 1; end = strrchr(place, '/')) {
        *end = '\0';
        if (add_token(discovery, npmrc, place, "_authToken", url) ||
            add_token(discovery, npmrc, place, "_auth", url) ||
            add_login(discovery, npmrc, place, url))
            return;
    }
}

/* Returns the URL for the box. */
static char *add_registry(struct discovery *discovery, const settings *npmrc, const char *key,
                          const char *url)
{
    char *for_box = discover_url(discovery, url);

    discover_allow_reading(discovery, url, NULL);
    discover_line(discovery, "write", "~/.npmrc with %s=%s", key, for_box);
    if (string_equal(for_box, url))
        add_credential(discovery, npmrc, url);
    return for_box;
}

static bool read_npmrc(struct discovery *discovery, settings *npmrc)
{
    const char *path = discover_variable("npm_config_userconfig")   ? "$npm_config_userconfig"
                       : discover_variable("NPM_CONFIG_USERCONFIG") ? "$NPM_CONFIG_USERCONFIG"
                                                                    : "~/.npmrc";

    bool found = carry_settings(discovery, path, "~/.npmrc", SETTINGS_FLAT, npmrc) != NULL;
    vec_each (setting, npmrc) {
        autofree char *written = setting->value;
        setting->value = discover_expand(written, "${");
    }
    return found;
}

void discover_npm(struct discovery *discovery)
{
    autosettings settings npmrc = {0};
    const char *given =
        discover_variable("npm_config_registry") ?: discover_variable("NPM_CONFIG_REGISTRY");

    const char *question = read_npmrc(discovery, &npmrc) ? ASK : ASK_BLIND;
    const char *url = given ?: settings_get(&npmrc, "registry");
    autofree char *asked =
        url ? NULL
            : discover_ask(discovery, question, "install npm, or put registry=URL in ~/.npmrc");
    if (!url && !asked)
        return;
    autofree char *for_box = add_registry(discovery, &npmrc, "registry", url ?: asked);
    autofree char *usual = url && discovery->purpose == REGISTRY_REFUSE
                               ? discover_ask(discovery, ASK_DEFAULT, NULL)
                               : NULL;
    if (usual)
        discover_allow_reading(discovery, usual, NULL);
    /* As outside, a project's .npmrc overrides the user's file, but not the variable. */
    if (given)
        discover_line(discovery, "env", "npm_config_registry=%s", for_box);
    discover_line(discovery, "env", "YARN_NPM_REGISTRY_SERVER=%s", for_box);
    discover_line(discovery, "env", "COREPACK_NPM_REGISTRY=%s", for_box);
    /* Without this, Yarn 1 sends no credential for a package that has no scope. */
    if (string_equal(settings_get(&npmrc, "always-auth"), "true"))
        discover_line(discovery, "write", "~/.npmrc with always-auth=true");
    vec_each (setting, &npmrc) {
        if (*setting->key == '@' && string_ends_with(setting->key, ":registry") &&
            settings_get(&npmrc, "%s", setting->key) == setting->value)
            free(add_registry(discovery, &npmrc, setting->key, setting->value));
    }
}
