/* pip's indexes. uv is pointed at the same ones. */
#include <stdlib.h>
#include <string.h>

#include "registry/discover.h"

/* It prints the default index, and the other host from which that serves its files. */
#define SCRIPT \
    " -IBc 'from pip._internal.models.index import PyPI as p; " \
    "print(p.simple_url, \"https://\" + p.file_storage_domain)'"
#define ASK "python3" SCRIPT " || /usr/bin/python3" SCRIPT

static const char *const files[] = {
    "/etc/xdg/pip/pip.conf",         "/etc/pip.conf",    "~/.pip/pip.conf",
    "$XDG_CONFIG_HOME/pip/pip.conf", "$PIP_CONFIG_FILE",
};

static const char *option(const settings *config, const char *variable, const char *key)
{
    return discover_variable(variable)
               ?: settings_get(config, "install.%s", key) ?: settings_get(config, "global.%s", key);
}

/* Returns the list for the box. An index may also be a local folder, which needs no rule. */
static char *add_indexes(struct discovery *discovery, const char *list, const char *usual,
                         const char *storage)
{
    autofree char *copy = xstrdup(list);
    struct text for_box = {0};

    for (char *rest = copy, *url; (url = strsep(&rest, " \t\n"));) {
        autofree char *own = discover_url(discovery, url);

        if (*url)
            text_printf(&for_box, "%s%s", for_box.length ? " " : "", own);
        if (!discover_is_url(url))
            continue;
        discover_allow_reading(discovery, url, "simple");
        discover_netrc(discovery, url);
        if (storage && string_after(url, usual))
            discover_allow_reading(discovery, storage, NULL);
    }
    return text_take(&for_box);
}

void discover_pip(struct discovery *discovery)
{
    autosettings settings config = {0};

    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        discover_settings(discovery, files[i], SETTINGS_INI, &config);
    const char *index = option(&config, "PIP_INDEX_URL", "index-url")
                            ?: discover_variable("UV_DEFAULT_INDEX") ?: discover_variable("UV_INDEX_URL");
    const char *extra = option(&config, "PIP_EXTRA_INDEX_URL", "extra-index-url");
    const char *trusted = option(&config, "PIP_TRUSTED_HOST", "trusted-host");
    autofree char *answer =
        discover_ask(discovery, ASK, index ? NULL : "install pip, or set PIP_INDEX_URL");
    char *storage = answer;
    const char *usual = strsep(&storage, " ");
    const char *chosen = index ? index : usual;

    if (!chosen)
        return;
    autofree char *for_box = add_indexes(discovery, chosen, usual, storage);
    discover_line(discovery, "env", "PIP_INDEX_URL=%s", for_box);
    if (index && usual && discovery->purpose == REGISTRY_REFUSE)
        free(add_indexes(discovery, usual, usual, storage));
    if (index)
        discover_line(discovery, "env", "UV_DEFAULT_INDEX=%s", for_box);
    if (extra) {
        autofree char *more = add_indexes(discovery, extra, usual, storage);
        discover_line(discovery, "env", "PIP_EXTRA_INDEX_URL=%s", more);
        discover_line(discovery, "env", "UV_EXTRA_INDEX_URL=%s", more);
    }
    if (trusted)
        discover_line(discovery, "env", "PIP_TRUSTED_HOST=%s", trusted);
}
