/* SPDX-License-Identifier: MIT */
/* Maven's settings: mirrors and profiles' repositories, with the logins of their servers. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/host.h"
#include "host/places.h"
#include "policy/secret_value.h"
#include "registry/carry.h"
#include "registry/gradle_syntax.h"
#include "registry/jvm.h"
#include "registry/local.h"
#include "registry/maven_cipher.h"
#include "registry/scrub.h"

struct maven {
    struct discovery *discovery;
    settings xml; /* the user's settings and then the global ones, so the first of a kind counts */
};

/* The setting after `at` that belongs to the element which `start` opens, or NULL. */
static const struct setting *next_in(const settings *xml, const struct setting *start,
                                     const struct setting *at)
{
    return ++at < xml->items + xml->count && !string_equal(at->key, start->key) ? at : NULL;
}

/* The text of a child of the element that `start` opens, or NULL. */
static const char *child(const settings *xml, const struct setting *start, const char *name)
{
    autofree char *key = xasprintf("%s.%s", start->key, name);

    for (const struct setting *at = start; (at = next_in(xml, start, at));)
        if (string_equal(at->key, key))
            return at->value;
    return NULL;
}

/* Fills in ${env.NAME}, ${user.home} and the profiles' properties. */
static char *expand(const settings *xml, const char *value)
{
    struct text result = {0};

    for (const char *start, *end; (start = strstr(value, "${")) && (end = strchr(start, '}'));
         value = end + 1) {
        autofree char *name = xstrndup(start + 2, (size_t)(end - start - 2));
        const char *known = string_after(name, "env.") ? getenv(string_after(name, "env."))
                            : string_equal(name, "user.home")
                                ? places_home()
                                : settings_get(xml, "properties.%s", name);

        text_add_bytes(&result, value, (size_t)((known ? start : end + 1) - value));
        text_add(&result, result.length < SECRET_VALUE_LIMIT && known ? known : "");
    }
    text_add(&result, value);
    return text_take(&result);
}

static const char *find_tag(const char *text, const char *tag)
{
    for (; (text = strchr(text, '<')) && !string_after(text, tag); text++)
        if (string_after(text, "<!--") && !(text = strstr(text, "-->")))
            return NULL;
    return text;
}

/* Replaces what is in each element of this name. */
static void replace_element(struct text *contents, const char *name, const char *with)
{
    autofree char *old = text_take(contents);
    autofree char *opening = xasprintf("<%s>", name);
    autofree char *closing = xasprintf("</%s", name);
    const char *rest = old;

    for (const char *start, *end;
         (start = find_tag(rest, opening)) && (end = find_tag(start, closing)); rest = end) {
        text_add_bytes(contents, rest, (size_t)(start - rest));
        text_printf(contents, "%s%s", opening, with);
    }
    text_add(contents, rest);
}

static bool is_credential_header(const char *name)
{
    static const char *const ordinary[] = {"Accept", "Cache-", "Content-", "Pragma", "User-Agent"};

    for (size_t i = 0; name && i < ARRAY_LEN(ordinary); i++)
        if (strncasecmp(name, ordinary[i], strlen(ordinary[i])) == 0)
            return false;
    return true;
}

/* What a server sends: its password, or the value of one of its httpHeaders. */
static const char *credential_at(const settings *xml, const struct setting *at)
{
    if (string_equal(at->key, "property") && is_credential_header(child(xml, at, "name")))
        return child(xml, at, "value");
    return string_equal(at->key, "server.password") ? at->value : NULL;
}

/* A reference to a variable stays, so that --secret can fill it. */
static void withhold(struct maven *maven, const char *written)
{
    const char *name = string_after(written, "${env.");
    autowiped char *value = expand(&maven->xml, written);

    carry_withhold(maven->discovery, value);
    if (name && strchr(name, '}') && !strchr(name, '}')[1])
        carry_respell(maven->discovery, written, written);
}

/* Edits what cannot work in a box, and marks the credentials that have no telling name. */
static void adapt(struct maven *maven, struct text *contents, const struct setting *setting,
                  bool in_servers)
{
    const char *property = string_after(setting->key, "properties.");
    const char *credential = in_servers ? credential_at(&maven->xml, setting) : NULL;
    autowiped char *value = expand(&maven->xml, setting->value);

    if (credential)
        withhold(maven, credential);
    if (property && !string_after(setting->value, "$") &&
        gradle_syntax_is_secret(property, setting->value) &&
        !scrub_is_credential(property, setting->value)) {
        replace_element(contents, property, SCRUB_WITHHELD);
        discover_difference(maven->discovery, DIFFERENCE_LISTED, property,
                            error_of("Maven's property %s is withheld as a credential", property),
                            "if it is none, pass it with -D");
    } else if (string_equal(setting->key, "proxy") &&
               !string_equal(child(&maven->xml, setting, "active"), "false")) {
        replace_element(contents, "proxies", "");
        local_proxy(maven->discovery, "Maven's proxy");
    } else if (string_equal(setting->key, "settings.localRepository") &&
               !local_is_writable(value)) {
        autofree char *fix = xasprintf("to share it, add --rw %s", value);
        replace_element(contents, "localRepository", "${user.home}/.m2/repository");
        discover_difference(
            maven->discovery, DIFFERENCE_LISTED, value,
            error_of("the box cannot write %s, so its localRepository is in ~/.m2", value), fix);
    }
}

static void read_file(struct maven *maven, const char *path)
{
    size_t first = maven->xml.count;
    struct text *contents = carry_settings(maven->discovery, path, NULL, SETTINGS_XML, &maven->xml);
    bool in_servers = false;

    for (size_t i = first; i < maven->xml.count; i++) {
        const struct setting *setting = &maven->xml.items[i];

        in_servers = string_equal(setting->key, "servers") ||
                     (in_servers && !string_equal(setting->key, "profiles"));
        adapt(maven, contents, setting, in_servers);
    }
}

/* The file that MAVEN_ARGS names with either option, or else `usual`. The caller owns it. */
static char *choose_file(const char *short_option, const char *long_option, const char *usual)
{
    autofree char *words = xstrdup(discover_variable("MAVEN_ARGS") ?: "");
    const char *previous = NULL;

    for (char *rest = words, *word; (word = strsep(&rest, " \t=")); previous = word)
        if (*word == '/' &&
            (string_equal(previous, short_option) || string_equal(previous, long_option)))
            usual = word;
    return usual ? xstrdup(usual) : NULL;
}

static void read_files(struct maven *maven)
{
    autofree char *program = host_find_program("mvn", NULL);
    autofree char *real = program ? host_resolve(program, HOST_TRUSTED) : NULL;
    autofree char *folder = real ? path_parent(real) : NULL;
    autofree char *beside = folder ? xasprintf("%s/../conf/settings.xml", folder) : NULL;
    autofree char *installed = beside ? host_resolve(beside, HOST_TRUSTED) : NULL;
    autofree char *user = choose_file("-s", "--settings", "~/.m2/settings.xml");
    autofree char *global = choose_file("-gs", "--global-settings", installed);
    autosettings settings toolchains = {0};

    read_file(maven, user);
    if (global)
        read_file(maven, global);
    carry_file(maven->discovery, "~/.mavenrc", NULL);
    carry_settings(maven->discovery, "~/.m2/toolchains.xml", NULL, SETTINGS_XML, &toolchains);
    vec_each (setting, &toolchains) {
        autofree char *path = expand(&toolchains, setting->value);
        if (string_equal(setting->key, "configuration.jdkHome"))
            local_show(maven->discovery, path);
    }
}

static char *decrypt(struct maven *maven, const char *id, const char *password)
{
    autosettings settings xml = {0};

    discover_settings(maven->discovery, "~/.m2/settings-security.xml", SETTINGS_XML, &xml);
    const char *moved = settings_get(&xml, "settingsSecurity.relocation");
    if (moved)
        discover_settings(maven->discovery, moved, SETTINGS_XML, &xml);
    autowiped char *master = maven_cipher_decrypt(
        settings_get(&xml, "settingsSecurity.master") ?: "", MAVEN_CIPHER_MASTER_KEY);
    char *plain = master ? maven_cipher_decrypt(password, master) : NULL;

    if (!plain)
        discover_difference(maven->discovery, DIFFERENCE_WARNS, id,
                            error_of("the password of Maven's server %s is not brokered, since "
                                     "~/.m2/settings-security.xml does not decrypt it",
                                     id),
                            "write it as ${env.NAME}, and export NAME");
    return plain;
}

static void add_login(struct maven *maven, const char *id, const char *url)
{
    const settings *xml = &maven->xml;
    const struct setting *server = NULL;

    vec_each (at, xml)
        if (!server && string_equal(at->key, "server") && string_equal(child(xml, at, "id"), id))
            server = at;
    for (const struct setting *at = server;
         at && (at = next_in(xml, server, at)) && !string_equal(at->key, "profiles");) {
        const char *written = credential_at(xml, at);
        autowiped char *value = written ? expand(xml, written) : NULL;

        if (!value || strstr(value, "${"))
            continue;
        /* Maven too sends as it is what has braces and cannot be Base64. */
        bool encrypted = maven_cipher_is_encrypted(value) && strlen(strchr(value, '{')) > 32;
        autowiped char *plain = encrypted ? decrypt(maven, id, value) : xstrdup(value);
        const char *placeholder = discover_token(maven->discovery, plain, url);
        if (placeholder)
            carry_respell(maven->discovery, value, placeholder);
    }
}

/* Whether a mirrorOf covers a repository. */
static bool covers(const char *mirrored, const char *id, const char *url)
{
    autofree char *copy = xstrdup(mirrored ?: "");
    bool external =
        discover_is_url(url) && !strstr(url, "://localhost") && !strstr(url, "://127.0.0.1");
    bool matches = false;

    for (char *rest = copy, *item; (item = strsep(&rest, ", \t\r\n"));) {
        if (*item == '!' && string_equal(item + 1, id))
            return false;
        matches |= string_equal(item, id) || string_equal(item, "*") ||
                   (external && string_equal(item, "external:*")) ||
                   (external && string_equal(item, "external:http:*") && url[4] == ':');
    }
    return matches;
}

static bool is_mirrored(const settings *xml, const char *id, const char *url)
{
    vec_each (mirror, xml)
        if (string_equal(mirror->key, "mirror") && covers(child(xml, mirror, "mirrorOf"), id, url))
            return true;
    return false;
}

/* Any profile may be turned on with -P, so the repositories of each are allowed. */
static void add_source(struct maven *maven, const struct setting *start)
{
    const char *id = child(&maven->xml, start, "id") ?: "default";
    autofree char *url = expand(&maven->xml, child(&maven->xml, start, "url") ?: "");

    /* The address is Maven's own way to write a mirror that leads nowhere. */
    if (string_equal(child(&maven->xml, start, "blocked"), "true") ||
        string_after(url, "http://0.0.0.0") ||
        (!string_equal(start->key, "mirror") && is_mirrored(&maven->xml, id, url)))
        return;
    if (strstr(url, "${")) {
        discover_difference(
            maven->discovery, DIFFERENCE_WARNS, id,
            error_of("Maven's repository %s is not allowed: its URL has an unknown ${...}", id),
            "export that variable, or add --allow with the repository's host");
    } else if (discover_is_url(url)) {
        free(discover_url(maven->discovery, url));
        discover_allow_reading(maven->discovery, url, NULL);
        add_login(maven, id, url);
    } else {
        local_show(maven->discovery, url);
    }
}

static void read_variables(struct discovery *discovery)
{
    const char *wrapper = discover_variable("MVNW_REPOURL");

    jvm_carry_options(discovery, "MAVEN_OPTS");
    jvm_carry_options(discovery, "MAVEN_ARGS");
    carry_variables(discovery, "MAVEN_SKIP_RC");
    carry_variables(discovery, "MVNW_*");
    if (wrapper) {
        local_add_source(discovery, wrapper, NULL);
        discover_token(discovery, discover_variable("MVNW_PASSWORD"), wrapper);
    }
}

void discover_maven(struct discovery *discovery)
{
    struct maven maven = {.discovery = discovery};

    read_files(&maven);
    read_variables(discovery);
    vec_each (setting, &maven.xml)
        if (string_equal(setting->key, "mirror") || string_equal(setting->key, "repository") ||
            string_equal(setting->key, "pluginRepository"))
            add_source(&maven, setting);
    /* Gradle takes no notice of Maven's mirrors. */
    discovery->needs_default =
        jvm_read_gradle(discovery) || !is_mirrored(&maven.xml, "central", "https://");
    settings_free(&maven.xml);
}
