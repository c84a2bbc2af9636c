/* Maven's mirrors, with the logins of the servers that have their ids. */
#include <string.h>

#include "registry/discover.h"

/* The text of a child of the element that `start` opens, or NULL. */
static const char *child(const settings *xml, const struct setting *start, const char *name)
{
    autofree char *key = xasprintf("%s.%s", start->key, name);

    for (const struct setting *next = start + 1;
         next < xml->items + xml->count && !string_equal(next->key, start->key); next++)
        if (string_equal(next->key, key))
            return next->value;
    return NULL;
}

static void add_element(struct text *out, const char *name, const char *value)
{
    text_printf(out, "<%s><![CDATA[%s]]></%s>", name, value, name);
}

static void add_server(struct discovery *discovery, const settings *xml, const char *id,
                       const char *url, struct text *servers)
{
    vec_each (server, xml) {
        if (!string_equal(server->key, "server") || !string_equal(child(xml, server, "id"), id))
            continue;
        const char *password = child(xml, server, "password");
        /* Braces mark one that Maven has encrypted. */
        const char *placeholder =
            password && *password != '{' ? discover_token(discovery, password, url) : NULL;
        if (!placeholder)
            return;
        text_add(servers, "<server>");
        add_element(servers, "id", id);
        add_element(servers, "username", child(xml, server, "username") ?: "");
        add_element(servers, "password", placeholder);
        text_add(servers, "</server>");
        return;
    }
}

static bool mirrors_default(const char *mirrored)
{
    autofree char *copy = xstrdup(mirrored);
    bool matches = false;

    for (char *rest = copy, *item; (item = strsep(&rest, ", \t\r\n"));) {
        if (string_equal(item, "!central"))
            return false;
        matches |= string_equal(item, "central") || string_equal(item, "*") ||
                   string_equal(item, "external:*");
    }
    return matches;
}

void discover_maven(struct discovery *discovery)
{
    autosettings settings xml = {0};
    autotext struct text mirrors = {0};
    autotext struct text servers = {0};

    discover_settings(discovery, "~/.m2/settings.xml", SETTINGS_XML, &xml);
    vec_each (setting, &xml) {
        autofree char *written = setting->value;
        setting->value = discover_expand(written, "${env.");
    }
    discovery->needs_default = true;
    vec_each (mirror, &xml) {
        const char *url = string_equal(mirror->key, "mirror") ? child(&xml, mirror, "url") : NULL;

        if (!url || !discover_is_url(url) || string_equal(child(&xml, mirror, "blocked"), "true"))
            continue;
        const char *id = child(&xml, mirror, "id") ?: "default";
        const char *mirrored = child(&xml, mirror, "mirrorOf") ?: "";
        autofree char *for_box = discover_url(discovery, url);
        discovery->needs_default &= !mirrors_default(mirrored);
        /* Maven's own way to write a mirror that leads nowhere. */
        if (!string_after(url, "http://0.0.0.0"))
            discover_allow_reading(discovery, url, NULL);
        text_add(&mirrors, "<mirror>");
        add_element(&mirrors, "id", id);
        add_element(&mirrors, "mirrorOf", mirrored);
        add_element(&mirrors, "url", for_box);
        text_add(&mirrors, "</mirror>");
        add_server(discovery, &xml, id, url, &servers);
    }
    if (mirrors.length > 0)
        discover_line(discovery, "write",
                      "~/.m2/settings.xml with "
                      "<settings><mirrors>%s</mirrors><servers>%s</servers></settings>",
                      mirrors.data, text_string(&servers));
}
