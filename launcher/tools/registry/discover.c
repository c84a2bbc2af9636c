#include "tools/registry/discover.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/urlpath.h"
#include "host/host.h"
#include "policy/options.h"
#include "policy/outside.h"
#include "host/places.h"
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
    void (*learn)(struct lesson *lesson);
} tools[] = {
    {"apt", learn_apt},     {"cargo", learn_cargo}, {"go", learn_go},
    {"maven", learn_maven}, {"npm", learn_npm},     {"pip", learn_pip},
};

bool learn_tool(struct lesson *lesson)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (strcasecmp(lesson->line->value, tools[i].name) == 0) {
            tools[i].learn(lesson);
            return !lesson->failed;
        }
    }
    return error_set(lesson->error, "%s: learn takes %s, not \"%s\"", lesson->line->origin,
                     lesson->line->option->argument, lesson->line->value);
}

const char *learn_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

bool learn_read(struct lesson *lesson, const char *path, struct text *contents)
{
    autofree char *file = places_expand(path, "/");

    if (lesson->failed || !file)
        return false;
    if (host_read(file, HOST_TRUSTED, MAX_FILE, contents))
        return true;
    if (errno == EXDEV) {
        host_report_skipped(file, HOST_TRUSTED);
        return false;
    }
    /* The tool passes over these too. /dev/null is the usual way to say "none". */
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != EINVAL)
        lesson->failed = !error_set(lesson->error, "cannot read %s: %s", file, strerror(errno));
    return false;
}

bool learn_is_url(const char *text)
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

bool learn_settings(struct lesson *lesson, const char *path, enum settings_dialect dialect,
                    settings *list)
{
    autotext struct text contents = {0};
    size_t first = list->count;
    bool sensitive = false;

    if (!learn_read(lesson, path, &contents) || !contents.data)
        return false;
    settings_parse(contents.data, dialect, list);
    explicit_bzero(contents.data, contents.length);
    for (size_t i = first; i < list->count; i++)
        sensitive |= holds_credential(&list->items[i]);
    if (sensitive && lesson->brokers)
        learn_line(lesson, "hide", "%s", path);
    return true;
}

char *learn_expand(const char *value, const char *opening)
{
    struct text result = {0};

    for (const char *start, *end; (start = strstr(value, opening)) && (end = strchr(start, '}'));
         value = end + 1) {
        const char *first = start + strlen(opening);
        autofree char *name = xstrndup(first, strcspn(first, "?}"));

        text_add_bytes(&result, value, (size_t)(start - value));
        text_add(&result, learn_variable(name) ?: "");
    }
    text_add(&result, value);
    return text_take(&result);
}

void learn_line(struct lesson *lesson, const char *key, const char *format, ...)
{
    struct text value = {0};
    va_list args;

    if (!lesson->failed && lesson->lines->count >= MAX_LINES)
        lesson->failed =
            !error_set(lesson->error, "%s has too many registries configured", lesson->line->value);
    if (lesson->failed)
        return;
    va_start(args, format);
    text_vprintf(&value, format, args);
    va_end(args);
    vec_each (known, lesson->lines) {
        if (string_after(key, "allow") && string_equal(known->value, value.data)) {
            text_free(&value);
            return;
        }
    }
    vec_push(lesson->lines, (struct line){options_find(key), text_take(&value),
                                          xstrdup(lesson->line->origin), lesson->line->layer});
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
static void check_registry(struct lesson *lesson, const char *url)
{
    autofree char *base = bare(url);

    if (lesson->failed)
        return;
    if (has_broken_login(url))
        lesson->failed = !error_set(lesson->error,
                                    "%s's login for the registry \"...%.200s\" cannot be read\n"
                                    "  fix: in it, write / as %%2F, ? as %%3F and # as %%23",
                                    lesson->line->value, strrchr(url, '@'));
    else if (!learn_is_url(base) || strpbrk(base, " \t,;*"))
        lesson->failed = !error_set(lesson->error,
                                    "%s is configured with the registry \"%.200s\"\n"
                                    "  fix: make that one http:// or https:// URL",
                                    lesson->line->value, strrchr(base, '@') ?: base);
}

/* The user has chosen this host, and a company's mirror often has a private address. */
void learn_allow(struct lesson *lesson, const char *methods, const char *url, const char *pattern)
{
    autofree char *base = bare(url);

    check_registry(lesson, url);
    learn_line(lesson, "allow-private", "%s %s%s", methods, base, pattern);
}

void learn_allow_reading(struct lesson *lesson, const char *url, const char *index)
{
    autofree char *base = bare(url);
    const char *last = strrchr(split(base).path, '/');

    check_registry(lesson, url);
    if (index && last && string_ends_with(last, index))
        base[last - base] = '\0';
    learn_allow(lesson, "GET,HEAD", base, "/*");
}

const char *learn_token(struct lesson *lesson, const char *value, const char *url)
{
    autofree char *host = bare(url);
    autofree char *name = xasprintf("%s_REGISTRY_LOGIN", lesson->line->value);
    struct error cause;

    if (lesson->failed || !lesson->brokers || !value || !*value || !learn_is_url(url))
        return NULL;
    host[split(host).path - host] = '\0';
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!secret_value_check(value, strlen(value), &cause)) {
        lesson->failed = !error_set(lesson->error, "%s's credential for %s %s", lesson->line->value,
                                    host, cause.text);
        return NULL;
    }
    const struct secret *secret = secret_adopt(
        lesson->policy, (struct secret_finding){name, value, host, lesson->line->origin},
        lesson->error);
    lesson->failed = !secret;
    return secret ? secret->placeholder : NULL;
}

char *learn_url(struct lesson *lesson, const char *url)
{
    struct url parts = split(url);
    size_t length = (size_t)(parts.host - parts.login);
    const char *colon = memchr(parts.login, ':', length);
    /* With no password, the user's name is the token. */
    const char *start = colon && colon + 2 < parts.host ? colon + 1 : parts.login;
    const char *end = start == parts.login && colon ? colon : parts.host - 1;

    if (learn_is_url(url))
        check_registry(lesson, url);
    if (length == 0)
        return xstrdup(url);
    autowiped char *value = xstrndup(start, (size_t)(end - start));
    const char *placeholder = urlpath_decode(value) ? learn_token(lesson, value, url) : NULL;
    if (!placeholder)
        return xasprintf("%.*s%s", (int)(parts.login - url), url, parts.host);
    return xasprintf("%.*s%s%s", (int)(start - url), url, placeholder, end);
}

void learn_netrc(struct lesson *lesson, const char *url)
{
    autosettings settings netrc = {0};
    struct url parts = split(url);
    autofree char *host = xstrndup(parts.host, strcspn(parts.host, ":/"));

    if (parts.host != parts.login)
        return;
    learn_settings(lesson, learn_variable("NETRC") ? "$NETRC" : "~/.netrc", SETTINGS_NETRC, &netrc);
    const char *login = settings_get(&netrc, "%s login", host);
    const char *password = learn_token(lesson, settings_get(&netrc, "%s password", host), url);
    if (password)
        learn_line(lesson, "seed", "~/.netrc with machine %s login %s password %s", host,
                   login ?: "token", password);
}
