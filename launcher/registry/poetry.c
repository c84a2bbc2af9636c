/* SPDX-License-Identifier: MIT */
/*
 * Poetry's configuration. A project names its sources, and may not say where a credential goes. So
 * a login is brokered only if the user's own "repositories" setting has a URL under the same name.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "host/places.h"
#include "registry/carry.h"
#include "registry/local.h"
#include "registry/python.h"

#define PREFIX "POETRY_"

/* What `key` has between the two, which the caller owns; or NULL. */
static char *between(const char *key, const char *prefix, const char *suffix)
{
    const char *rest = string_after(key, prefix);

    return rest && string_ends_with(rest, suffix) ? xstrndup(rest, strlen(rest) - strlen(suffix))
                                                  : NULL;
}

/* `config` has each setting under the name of the variable that overrides it, less the prefix. */
static void read_file(struct discovery *discovery, const char *name, settings *config)
{
    autosettings settings file = {0};
    autofree char *path = xasprintf(
        "%s/%s",
        discover_variable("POETRY_CONFIG_DIR") ? "$POETRY_CONFIG_DIR" : "$XDG_CONFIG_HOME/pypoetry",
        name);
    struct text *contents = carry_settings(discovery, path, NULL, SETTINGS_TOML, &file);

    /* Poetry must use the box's bundle, which has the CA that inspects. */
    if (contents && discovery->purpose == REGISTRY_ALLOW)
        carry_omit(contents, "cert");
    vec_each (setting, &file) {
        autofree char *key = discover_variable_name("", setting->key, "");
        autofree char *login = between(setting->key, "http-basic.", ".username");
        autofree char *spelling = discover_variable_name("NAME_OF_", login ?: "", "");

        settings_add(config, key, setting->value);
        if (login)
            settings_add(config, spelling, login);
    }
}

static void read_variables(struct discovery *discovery, settings *config)
{
    carry_variables(discovery, PREFIX "*");
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));

        if (string_after(name, PREFIX))
            settings_add(config, string_after(name, PREFIX), getenv(name) ?: "");
        if (discovery->purpose == REGISTRY_ALLOW &&
            fnmatch(PREFIX "CERTIFICATES_*_CERT", name, 0) == 0)
            carry_variable(discovery, name, NULL);
    }
}

/* The URL is often the one for uploads, which the index is beside or beneath. */
static void add_repository(struct python *python, const settings *config, const char *name,
                           const char *url)
{
    python->has_index = true;
    local_add_source(python->discovery, url, strstr(url, "/legacy") ? "legacy" : "simple");
    python_add_login(python, url, settings_get(config, "HTTP_BASIC_%s_USERNAME", name),
                     settings_get(config, "HTTP_BASIC_%s_PASSWORD", name));
}

static void check_login(struct discovery *discovery, const settings *config, const char *name)
{
    autofree char *lower = xstrdup(name);
    const char *spelt = settings_get(config, "NAME_OF_%s", name) ?: lower;

    string_lower(lower);
    autofree char *subject = xasprintf("Poetry's http-basic.%s", spelt);
    autofree char *variable = xasprintf(PREFIX "HTTP_BASIC_%s_PASSWORD", name);
    if (!settings_get(config, "HTTP_BASIC_%s_PASSWORD", name)) {
        autofree char *fix = xasprintf("export %s", variable);
        local_credential_program(discovery, subject, fix);
    } else if (!settings_get(config, "REPOSITORIES_%s_URL", name)) {
        autofree char *fix = xasprintf(
            "run `poetry config repositories.%s URL`, or add --secret %s@HOST", spelt, variable);
        discover_difference(discovery, DIFFERENCE_WARNS, subject,
                            error_of("%s enters only through --secret, since your own "
                                     "configuration has no URL for that source",
                                     subject),
                            fix);
    }
}

static void add_certificate(struct discovery *discovery, const char *path, bool *has_one)
{
    if (discovery->purpose == REGISTRY_SETTINGS)
        local_trust(discovery, NULL, path);
    else if (*has_one || !path_exists(path))
        discover_difference(discovery, DIFFERENCE_WARNS, "certificates",
                            error_of("a box checks every certificate, and trusts only one of the "
                                     "CA files in Poetry's certificates setting"),
                            "put your CAs in one file, and name that in SSL_CERT_FILE");
    else
        local_trust(discovery, "REQUESTS_CA_BUNDLE", path);
    *has_one = true;
}

/* The host runs what is in its environments, so a box does not share one that is in the home. */
static void check_environment(struct discovery *discovery, const settings *config)
{
    autofree char *cache =
        places_expand(settings_get(config, "CACHE_DIR") ?: "$XDG_CACHE_HOME/pypoetry", "/");
    autofree char *usual = xasprintf("%s/virtualenvs", cache ?: "");
    const char *folder = settings_get(config, "VIRTUALENVS_PATH");

    local_store(discovery, PREFIX "CACHE_DIR", settings_get(config, "CACHE_DIR"),
                "~/.cache/pypoetry");
    local_store(discovery, PREFIX "VIRTUALENVS_PATH", folder, "~/.cache/pypoetry/virtualenvs");
    if (access("poetry.lock", F_OK) == 0 && access(".venv", F_OK) < 0 &&
        !discover_variable("VIRTUAL_ENV") &&
        path_exists(folder && *folder == '/' ? folder : usual) &&
        !string_equal(settings_get(config, "VIRTUALENVS_IN_PROJECT"), "true"))
        discover_difference(discovery, DIFFERENCE_WARNS, "virtualenvs.path",
                            error_of("Poetry's environments are outside the project, so the box "
                                     "needs a `poetry install` of its own"),
                            "to share one, run `poetry config virtualenvs.in-project true`");
}

bool python_read_poetry(struct python *python)
{
    struct discovery *discovery = python->discovery;
    autosettings settings config = {0};
    bool has_certificate = discover_variable("REQUESTS_CA_BUNDLE") != NULL;

    read_file(discovery, "config.toml", &config);
    read_file(discovery, "auth.toml", &config);
    read_variables(discovery, &config);
    vec_each (setting, &config) {
        autofree char *repository = between(setting->key, "REPOSITORIES_", "_URL");
        autofree char *login = between(setting->key, "HTTP_BASIC_", "_USERNAME");

        if (string_after(setting->key, "PYPI_TOKEN_"))
            carry_withhold(discovery, setting->value);
        if (login && string_equal(settings_get(&config, "HTTP_BASIC_%s_PASSWORD", login), ""))
            carry_withhold(discovery, setting->value);
        if (settings_get(&config, "%s", setting->key) != setting->value)
            continue;
        if (repository)
            add_repository(python, &config, repository, setting->value);
        else if (login && !string_equal(login, "PYPI"))
            check_login(discovery, &config, login);
        else if (fnmatch("CERTIFICATES_*_CLIENT_CERT", setting->key, 0) == 0)
            local_client_certificate(discovery, "Poetry's client-cert");
        else if (fnmatch("CERTIFICATES_*_CERT", setting->key, 0) == 0)
            add_certificate(discovery, setting->value, &has_certificate);
    }
    check_environment(discovery, &config);
    return local_has_program("poetry");
}
