/* SPDX-License-Identifier: MIT */
/* Go's settings, its module proxies, and its checksum database. */
#include <string.h>

#include "registry/carry.h"
#include "registry/local.h"

/* With no folder for its settings, go keeps no counters in the home. */
#define ASK \
    "unset GOENV GOPROXY GOSUMDB; " \
    "GOTOOLCHAIN=local XDG_CONFIG_HOME=/dev/null go env GOPROXY GOSUMDB"
#define USUAL_FILE "$XDG_CONFIG_HOME/go/env"

/* Other programs' variables start with GO too. */
static const char *const variables[] = {
    "CGO_*",   "GO111MODULE", "GO386",     "GOAMD64",   "GOARCH",       "GOARM",
    "GOARM64", "GOAUTH",      "GODEBUG",   "GOENV",     "GOEXPERIMENT", "GOFIPS140",
    "GOFLAGS", "GOINSECURE",  "GONOPROXY", "GONOSUMDB", "GOOS",         "GOPRIVATE",
    "GOPROXY", "GOSUMDB",     "GOVCS",     "GOWORK",
};

static const char *const stores[][2] = {
    {"GOPATH", "~/go"},
    {"GOMODCACHE", "~/go/pkg/mod"},
    {"GOCACHE", "~/.cache/go-build"},
    {"GOTMPDIR", "/tmp"},
};

static const char *option(const settings *config, const char *name)
{
    const char *value = discover_variable(name) ?: settings_get(config, "%s", name);

    return value && *value ? value : NULL;
}

/* `usual` is go's own list, or NULL. Its first proxy redirects to the preset's other rule. */
static void add_proxies(struct discovery *discovery, const char *proxies, const char *usual)
{
    autofree char *list = xstrdup(proxies ?: "");

    for (char *rest = list, *item; (item = strsep(&rest, ",|"));) {
        item = string_trim(item);
        bool bare_host = !strstr(item, ":/") && strpbrk(item, ".:/") && *item != '/';
        autofree char *url = xasprintf("%s%s", bare_host ? "https://" : "", item);

        local_add_source(discovery, url, NULL);
        discovery->needs_default |=
            usual && discover_is_url(usual) && strncmp(url, usual, strcspn(usual, ",|")) == 0;
    }
}

/* "off", or "NAME[+KEY] [URL]". */
static void add_database(struct discovery *discovery, const char *database)
{
    if (!database || string_equal(database, "off"))
        return;
    const char *named = strchr(database, ' ');
    autofree char *url = named ? xstrdup(named + strspn(named, " "))
                               : xasprintf("https://%.*s", (int)strcspn(database, "+"), database);
    local_add_source(discovery, url, NULL);
}

static void report_other_sources(struct discovery *discovery, const settings *config)
{
    const char *logins = option(config, "GOAUTH");

    if (logins && !string_equal(logins, "netrc") && !string_equal(logins, "off"))
        local_credential_program(discovery, "GOAUTH", "put the proxy's login in ~/.netrc");
    if (option(config, "GOPRIVATE") || option(config, "GONOPROXY"))
        discover_difference(discovery, DIFFERENCE_LISTED, "GOPRIVATE",
                            error_of("go fetches the modules in GOPRIVATE and GONOPROXY from their "
                                     "own hosts, which the preset does not allow"),
                            "allow those hosts, and add --secret for their tokens");
}

void discover_go(struct discovery *discovery)
{
    autosettings settings config = {0};
    const char *named = discover_variable("GOENV");

    if (!string_equal(named, "off"))
        carry_settings(discovery, named ? "$GOENV" : USUAL_FILE, NULL, SETTINGS_FLAT, &config);
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        carry_variables(discovery, variables[i]);
    for (size_t i = 0; i < ARRAY_LEN(stores); i++)
        local_store(discovery, stores[i][0], option(&config, stores[i][0]), stores[i][1]);
    const char *proxies = option(&config, "GOPROXY");
    autofree char *answer =
        discover_ask(discovery, ASK, proxies ? NULL : "install go, or set GOPROXY");
    char *usual_database = answer;
    const char *usual_proxies = strsep(&usual_database, "\n");

    add_proxies(discovery, proxies ?: usual_proxies, usual_proxies);
    if (discovery->purpose == REGISTRY_REFUSE)
        add_proxies(discovery, usual_proxies, usual_proxies);
    add_database(discovery, option(&config, "GOSUMDB") ?: usual_database);
    report_other_sources(discovery, &config);
}
