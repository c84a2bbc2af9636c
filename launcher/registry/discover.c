/* SPDX-License-Identifier: MIT */
#include "registry/discover.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/urlpath.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/secret_value.h"

enum {
    MAX_FILE = 1 << 20,
    MAX_LINES = 2000,
    MAX_SETTINGS = 10000,
};

/* The parts of "SCHEME://LOGIN@HOST/PATH", as places in it. */
struct url {
    const char *login;
    const char *host;
    const char *path;
};

bool discover_starts_box(const struct discovery *discovery)
{
    return discovery->purpose == REGISTRY_ALLOW || discovery->purpose == REGISTRY_SETTINGS;
}

const char *discover_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

bool discover_read(struct discovery *discovery, const char *path, struct text *contents)
{
    autofree char *file = places_expand(path, "/");

    if (!file)
        return false;
    if (host_read(file, HOST_TRUSTED, MAX_FILE, contents))
        return true;
    if (errno == EXDEV) {
        discover_report_skipped(discovery, file);
        return false;
    }
    /* The tool passes over these too. /dev/null is the usual way to say "none". */
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != EINVAL)
        die_errno("cannot read %s", file);
    return false;
}

bool discover_is_url(const char *text)
{
    return strncasecmp(text, "https://", strlen("https://")) == 0 ||
           strncasecmp(text, "http://", strlen("http://")) == 0;
}

static struct url split(const char *url)
{
    const char *login = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *path = login + strcspn(login, "/?#");
    const char *at = memrchr(login, '@', (size_t)(path - login));

    return (struct url){login, at ? at + 1 : login, path};
}

static bool holds_credential(const struct setting *setting)
{
    static const char *const keys[] = {"_auth", "Token", "token", "password", "master"};
    struct url url = split(setting->value);

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (string_ends_with(setting->key, keys[i]))
            return true;
    return url.login != setting->value && strchr(url.login, '@');
}

void discover_parse(struct discovery *discovery, const char *path, const struct text *contents,
                    enum settings_dialect dialect, settings *list)
{
    struct error error;

    if (!settings_parse(contents, dialect, list, &error))
        die_because(&error, "cannot parse %s", path);
    if (list->count > MAX_SETTINGS)
        die("%s has too many registries configured, or over %d settings", discovery->tool,
            MAX_SETTINGS);
}

bool discover_settings(struct discovery *discovery, const char *path, enum settings_dialect dialect,
                       settings *list)
{
    autotext struct text contents = {0};
    size_t first = list->count;
    bool sensitive = false;

    if (!discover_read(discovery, path, &contents) || !contents.data)
        return false;
    discover_parse(discovery, path, &contents, dialect, list);
    for (size_t i = first; i < list->count; i++)
        sensitive |= holds_credential(&list->items[i]);
    if (sensitive && discover_starts_box(discovery))
        discover_line(discovery, "hide", "%s", path);
    return true;
}

char *discover_expand(const char *value, const char *opening)
{
    struct text result = {0};

    for (const char *start, *end; (start = strstr(value, opening)) && (end = strchr(start, '}'));
         value = end + 1) {
        const char *first = start + strlen(opening);
        autofree char *name = xstrndup(first, strcspn(first, "?:-}"));
        const char *rest = first + strlen(name);
        const char *fallback = string_after(rest, ":-") ?: string_after(rest, "-") ?: end;
        const char *set = *rest == '-' ? getenv(name) : discover_variable(name);

        text_add_bytes(&result, value, (size_t)(start - value));
        text_add_bytes(&result, set ?: fallback, set ? strlen(set) : (size_t)(end - fallback));
    }
    text_add(&result, value);
    return text_take(&result);
}

void discover_line(struct discovery *discovery, const char *key, const char *format, ...)
{
    autotext struct text value = {0};
    va_list args;

    if (discovery->lines.count >= MAX_LINES)
        die("%s has too many registries configured", discovery->tool);
    va_start(args, format);
    text_vprintf(&value, format, args);
    va_end(args);
    if (string_after(key, "allow") &&
        (discovery->purpose == REGISTRY_SETTINGS || strings_contain(&discovery->lines, value.data)))
        return;
    record_add(&discovery->reply, &registry_line_record, &(struct registry_line){key, value.data});
    vec_push(&discovery->lines, text_take(&value));
}

void discover_difference(struct discovery *discovery, enum difference_level level,
                         const char *subject, struct error what, const char *fix)
{
    if (discover_starts_box(discovery))
        record_add(&discovery->reply, &registry_difference_record,
                   &(struct registry_difference){level, subject, what.what, fix});
}

/* Without its login, its query and any final slash. */
static char *bare(const char *url)
{
    struct url parts = split(url);
    size_t length = strcspn(parts.host, "?#");

    while (length > 0 && parts.host[length - 1] == '/')
        length--;
    return xasprintf("%.*s%.*s", (int)(parts.login - url), url, (int)length, parts.host);
}

/* A path may hold an "@" too, but not after what can be no host and port. */
static bool has_broken_login(const char *url)
{
    struct url parts = split(url);
    const char *port = parts.host + (*parts.host == '[' ? strcspn(parts.host, "]") : 0);

    port += strcspn(port, ":/?#");
    return strchr(parts.path, '@') &&
           (*parts.path != '/' ||
            (*port == ':' && port + 1 + strspn(port + 1, "0123456789") != parts.path));
}

/* No error shows what may be a login. */
static void check_registry(struct discovery *discovery, const char *url)
{
    autofree char *base = bare(url);

    if (discovery->purpose == REGISTRY_SETTINGS)
        return;
    if (has_broken_login(url))
        die_with_fix(error_of("%s's login for the registry \"...%.200s\" cannot be read",
                              discovery->tool, strrchr(url, '@')),
                     "in it, write / as %%2F, ? as %%3F and # as %%23");
    if (!discover_is_url(base) || strpbrk(base, " \t,;*"))
        die_with_fix(error_of("%s is configured with the registry \"%.200s\"", discovery->tool,
                              strrchr(base, '@') ?: base),
                     "make that one http:// or https:// URL");
}

/* The user has chosen this host, and a company's mirror often has a private address. */
void discover_allow(struct discovery *discovery, const char *methods, const char *url,
                    const char *pattern)
{
    autofree char *base = bare(url);

    check_registry(discovery, url);
    discover_line(discovery, "allow-private", "%s %s%s", methods, base, pattern);
}

void discover_allow_reading(struct discovery *discovery, const char *url, const char *index)
{
    autofree char *base = bare(url);
    const char *last = strrchr(split(base).path, '/');

    check_registry(discovery, url);
    if (index && last && string_ends_with(last, index))
        base[last - base] = '\0';
    discover_allow(discovery, "GET,HEAD", base, "/*");
}

/* A value has one placeholder, however many tools or registries use it. */
static const char *placeholder_for(struct discovery *discovery, const char *value)
{
    vec_each (known, &discovery->credentials)
        if (string_equal(known->value, value))
            return known->placeholder;
    const char *placeholder = secret_value_placeholder(value);
    vec_push(&discovery->credentials,
             (struct registry_credential){.value = xstrdup(value), .placeholder = placeholder});
    return placeholder;
}

const char *discover_token(struct discovery *discovery, const char *value, const char *url)
{
    autofree char *host = bare(url);
    autofree char *name = discover_variable_name("", discovery->tool, "_REGISTRY_LOGIN");
    struct error cause;

    if (discovery->purpose != REGISTRY_ALLOW || !value || !*value || !discover_is_url(url))
        return NULL;
    host[split(host).path - host] = '\0';
    if (!secret_value_check(value, strlen(value), &cause))
        die("%s's credential for %s %s", discovery->tool, host, cause.what);
    const char *placeholder = placeholder_for(discovery, value);
    record_add(&discovery->reply, &registry_credential_record,
               &(struct registry_credential){name, value, placeholder, host});
    return placeholder;
}

char *discover_url(struct discovery *discovery, const char *url)
{
    struct url parts = split(url);
    size_t length = (size_t)(parts.host - parts.login);
    const char *colon = memchr(parts.login, ':', length);
    /* With no password, the user's name is the token. */
    const char *start = colon && colon + 2 < parts.host ? colon + 1 : parts.login;
    const char *end = start == parts.login && colon ? colon : parts.host - 1;

    if (discover_is_url(url))
        check_registry(discovery, url);
    if (length == 0)
        return xstrdup(url);
    autofree char *value = xstrndup(start, (size_t)(end - start));
    const char *placeholder = urlpath_decode(value) ? discover_token(discovery, value, url) : NULL;
    if (!placeholder)
        return xasprintf("%.*s%s", (int)(parts.login - url), url, parts.host);
    return xasprintf("%.*s%s%s", (int)(start - url), url, placeholder, end);
}

/* Go takes an entry with the port too. Python's tools use the default entry for any host. */
static char *netrc_machine(const settings *netrc, struct url parts, const char *tool)
{
    for (size_t i = 0; i < 2; i++) {
        autofree char *host = xstrndup(parts.host, strcspn(parts.host, i == 0 ? "/" : ":/"));

        if (settings_get(netrc, "%s password", host) || settings_get(netrc, "%s login", host))
            return take_memory(&host);
    }
    return xstrdup(string_equal(tool, "pip") ? "*" : "");
}

bool discover_netrc(struct discovery *discovery, const char *url)
{
    autosettings settings netrc = {0};
    struct url parts = split(url);
    autofree char *user = xstrndup(parts.login, (size_t)(parts.host - parts.login));

    if (strchr(user, ':'))
        return false;
    discover_settings(discovery, discover_variable("NETRC") ? "$NETRC" : "~/.netrc", SETTINGS_NETRC,
                      &netrc);
    autofree char *machine = netrc_machine(&netrc, parts, discovery->tool);
    const char *login = settings_get(&netrc, "%s login", machine) ?: "token";
    if (*user && !string_equal(string_after(user, login), "@"))
        return false;
    const char *password =
        discover_token(discovery, settings_get(&netrc, "%s password", machine), url);
    if (!password)
        return false;
    /* The name in the URL is then no token. */
    if (*user)
        vec_push(&discovery->spellings, (struct setting){xstrdup(login), xstrdup(login)});
    autofree char *host = xstrndup(parts.host, strcspn(parts.host, ":/"));
    autofree char *line = xasprintf("~/.netrc with machine %s login %s password %s",
                                    *machine == '*' ? host : machine, login, password);
    if (!strings_contain(&discovery->lines, line))
        discover_line(discovery, "write", "%s", line);
    return true;
}

char *discover_variable_name(const char *prefix, const char *name, const char *suffix)
{
    char *variable = xasprintf("%s%s%s", prefix, name, suffix);

    for (char *at = variable; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
    return variable;
}
