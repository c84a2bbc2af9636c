#include "registry/discover.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/urlpath.h"
#include "host/command.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/options.h"
#include "policy/secret.h"
#include "policy/secret_value.h"

enum {
    MAX_FILE = 1 << 20,
    MAX_LINES = 2000,
};

/* The parts of "SCHEME://LOGIN@HOST/PATH", as places in it. */
struct url {
    const char *login;
    const char *host;
    const char *path;
};

static const struct {
    const char *name;
    void (*learn)(struct discovery *discovery);
} tools[] = {
    {"apt", discover_apt},     {"cargo", discover_cargo}, {"go", discover_go},
    {"maven", discover_maven}, {"npm", discover_npm},     {"pip", discover_pip},
};

bool discover_tool(struct discovery *discovery)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (strcasecmp(discovery->line->value, tools[i].name) == 0) {
            tools[i].learn(discovery);
            return !discovery->failed;
        }
    }
    return error_set(discovery->error, "%s: learn takes %s, not \"%s\"", discovery->line->origin,
                     discovery->line->option->argument, discovery->line->value);
}

const char *discover_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

bool discover_read(struct discovery *discovery, const char *path, struct text *contents)
{
    autofree char *file = places_expand(path, "/");

    if (discovery->failed || !file)
        return false;
    if (host_read(file, HOST_TRUSTED, MAX_FILE, contents))
        return true;
    if (errno == EXDEV) {
        host_report_skipped(file, HOST_TRUSTED);
        return false;
    }
    /* The tool passes over these too. /dev/null is the usual way to say "none". */
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != EINVAL)
        discovery->failed =
            !error_set(discovery->error, "cannot read %s: %s", file, strerror(errno));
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
    static const char *const keys[] = {"_auth", "Token", "token", "password"};
    struct url url = split(setting->value);

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (string_ends_with(setting->key, keys[i]))
            return true;
    return url.login != setting->value && strchr(url.login, '@');
}

bool discover_settings(struct discovery *discovery, const char *path, enum settings_dialect dialect,
                       settings *list)
{
    autotext struct text contents = {0};
    size_t first = list->count;
    bool sensitive = false;

    if (!discover_read(discovery, path, &contents) || !contents.data)
        return false;
    settings_parse(contents.data, dialect, list);
    explicit_bzero(contents.data, contents.length);
    for (size_t i = first; i < list->count; i++)
        sensitive |= holds_credential(&list->items[i]);
    if (sensitive && discovery->brokers)
        discover_line(discovery, "hide", "%s", path);
    return true;
}

char *discover_expand(const char *value, const char *opening)
{
    struct text result = {0};

    for (const char *start, *end; (start = strstr(value, opening)) && (end = strchr(start, '}'));
         value = end + 1) {
        const char *first = start + strlen(opening);
        autofree char *name = xstrndup(first, strcspn(first, "?}"));

        text_add_bytes(&result, value, (size_t)(start - value));
        text_add(&result, discover_variable(name) ?: "");
    }
    text_add(&result, value);
    return text_take(&result);
}

void discover_line(struct discovery *discovery, const char *key, const char *format, ...)
{
    struct text value = {0};
    va_list args;

    if (!discovery->failed && discovery->lines->count >= MAX_LINES)
        discovery->failed = !error_set(discovery->error, "%s has too many registries configured",
                                       discovery->line->value);
    if (discovery->failed)
        return;
    va_start(args, format);
    text_vprintf(&value, format, args);
    va_end(args);
    vec_each (known, discovery->lines) {
        if (string_after(key, "allow") && string_equal(known->value, value.data)) {
            text_free(&value);
            return;
        }
    }
    vec_push(discovery->lines,
             (struct line){options_find(key), text_take(&value), xstrdup(discovery->line->origin),
                           discovery->line->layer});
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

    if (discovery->failed)
        return;
    if (has_broken_login(url))
        discovery->failed =
            !error_set_with_fix(discovery->error,
                                error_of("%s's login for the registry \"...%.200s\" cannot be read",
                                         discovery->line->value, strrchr(url, '@')),
                                "in it, write / as %%2F, ? as %%3F and # as %%23");
    else if (!discover_is_url(base) || strpbrk(base, " \t,;*"))
        discovery->failed =
            !error_set_with_fix(discovery->error,
                                error_of("%s is configured with the registry \"%.200s\"",
                                         discovery->line->value, strrchr(base, '@') ?: base),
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

const char *discover_token(struct discovery *discovery, const char *value, const char *url)
{
    autofree char *host = bare(url);
    autofree char *name = xasprintf("%s_REGISTRY_LOGIN", discovery->line->value);
    struct error cause;

    if (discovery->failed || !discovery->brokers || !value || !*value || !discover_is_url(url))
        return NULL;
    host[split(host).path - host] = '\0';
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!secret_value_check(value, strlen(value), &cause)) {
        discovery->failed = !error_set(discovery->error, "%s's credential for %s %s",
                                       discovery->line->value, host, cause.what);
        return NULL;
    }
    const struct secret *secret = secret_adopt(
        discovery->policy, (struct secret_finding){name, value, host, discovery->line->origin},
        discovery->error);
    discovery->failed = !secret;
    return secret ? secret->placeholder : NULL;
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
    autowiped char *value = xstrndup(start, (size_t)(end - start));
    const char *placeholder = urlpath_decode(value) ? discover_token(discovery, value, url) : NULL;
    if (!placeholder)
        return xasprintf("%.*s%s", (int)(parts.login - url), url, parts.host);
    return xasprintf("%.*s%s%s", (int)(start - url), url, placeholder, end);
}

void discover_netrc(struct discovery *discovery, const char *url)
{
    autosettings settings netrc = {0};
    struct url parts = split(url);
    autofree char *host = xstrndup(parts.host, strcspn(parts.host, ":/"));

    if (parts.host != parts.login)
        return;
    discover_settings(discovery, discover_variable("NETRC") ? "$NETRC" : "~/.netrc", SETTINGS_NETRC,
                      &netrc);
    const char *login = settings_get(&netrc, "%s login", host);
    const char *password =
        discover_token(discovery, settings_get(&netrc, "%s password", host), url);
    if (password)
        discover_line(discovery, "seed", "~/.netrc with machine %s login %s password %s", host,
                      login ?: "token", password);
}
