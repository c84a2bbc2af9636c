/* Go's module proxies, and its checksum database. */
#include <string.h>

#include "registry/discover.h"

/* With no folder for its settings, go keeps no counters in the home. */
#define ASK \
    "unset GOENV GOPROXY GOSUMDB; " \
    "GOTOOLCHAIN=local XDG_CONFIG_HOME=/dev/null go env GOPROXY GOSUMDB"

static const char *option(const settings *config, const char *name)
{
    const char *value = discover_variable(name) ?: settings_get(config, "%s", name);

    return value && *value ? value : NULL;
}

static void add_proxies(struct discovery *discovery, const char *list)
{
    autotext struct text for_box = {0};

    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ",|");
        autofree char *written = xstrndup(list, length);
        const char *item = string_trim(written);
        bool bare_host = !strstr(item, "://") && strchr(item, '.');
        autofree char *url = xasprintf("%s%s", bare_host ? "https://" : "", item);
        autofree char *own = discover_url(discovery, url);

        text_printf(&for_box, "%s%.1s", own, list + length);
        if (discover_is_url(url)) {
            discover_allow_reading(discovery, url, NULL);
            discover_netrc(discovery, url);
        }
    }
    discover_line(discovery, "env", "GOPROXY=%s", text_string(&for_box));
}

/* "off", or "NAME[+KEY] [URL]". */
static void add_database(struct discovery *discovery, const char *database)
{
    const char *named = strchr(database, ' ');
    autofree char *url = named ? xstrdup(named + strspn(named, " "))
                               : xasprintf("https://%.*s", (int)strcspn(database, "+"), database);
    autofree char *for_box = named ? discover_url(discovery, url) : NULL;

    discover_line(discovery, "env", "GOSUMDB=%.*s%s%s", (int)strcspn(database, " "), database,
                  for_box ? " " : "", for_box ?: "");
    if (!string_equal(database, "off"))
        discover_allow_reading(discovery, url, NULL);
}

void discover_go(struct discovery *discovery)
{
    static const char *const passed[] = {"GOPRIVATE", "GONOPROXY", "GONOSUMDB"};
    autosettings settings config = {0};

    discover_settings(discovery, discover_variable("GOENV") ? "$GOENV" : "$XDG_CONFIG_HOME/go/env",
                      SETTINGS_FLAT, &config);
    const char *proxies = option(&config, "GOPROXY");
    const char *database = option(&config, "GOSUMDB");
    autofree char *answer =
        proxies && database && discovery->purpose != REGISTRY_REFUSE
            ? NULL
            : discover_ask(discovery, ASK, proxies ? NULL : "install go, or set GOPROXY");
    char *usual_database = answer;
    const char *usual_proxies = strsep(&usual_database, "\n");

    if (proxies || usual_proxies)
        add_proxies(discovery, proxies ?: usual_proxies);
    if (proxies && usual_proxies && discovery->purpose == REGISTRY_REFUSE)
        add_proxies(discovery, usual_proxies);
    if (database || usual_database)
        add_database(discovery, database ?: usual_database);
    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        if (option(&config, passed[i]))
            discover_line(discovery, "env", "%s=%s", passed[i], option(&config, passed[i]));
}
