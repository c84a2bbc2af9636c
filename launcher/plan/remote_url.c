/* SPDX-License-Identifier: MIT */
#include "plan/remote_url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const struct scheme {
    const char *prefix;
    uint16_t port;
    bool is_ssh;
} schemes[] = {
    {"https://", 443, false}, {"http://", 80, false},   {"ssh://", 22, true},
    {"git+ssh://", 22, true}, {"ssh+git://", 22, true},
};

void remote_url_decode(char *text)
{
    char *kept = text;

    for (; *text; text++) {
        bool encoded =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);

        *kept++ = (char)(encoded ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text);
        text += encoded ? 2 : 0;
    }
    *kept = '\0';
}

static bool has_none_of(const char *text, const char *characters)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) || strchr(characters, *text))
            return false;
    return true;
}

/* Cuts "HOST[:PORT]" or "[ADDRESS][:PORT]" in place, and returns the host as it is spelled. */
static char *take_host(char *authority, struct remote *remote)
{
    char *name = authority + (*authority == '[');
    char *end = name + strcspn(name, *authority == '[' ? "]" : ":");
    const char *rest = end + (*end == ']');
    uint64_t port = 0;

    if (*rest && (*rest != ':' || (rest[1] && !string_to_number(rest + 1, UINT16_MAX, &port))))
        return NULL;
    *end = '\0';
    remote->named_port = (uint16_t)port;
    remote->port = remote->named_port ?: remote->port;
    if (!*name || *name == '-' || !has_none_of(name, " *,/%\\'\"") ||
        !string_copy(remote->host, sizeof(remote->host), name))
        return NULL;
    string_lower(remote->host);
    return name;
}

static bool take_ssh(char *authority, const char *path, struct remote *remote)
{
    char *sign = strrchr(authority, '@');
    int user = sign ? (int)(sign + 1 - authority) : 0;
    const char *host = take_host(authority + user, remote);

    /* git quotes the path for the server's shell, and escapes these two. */
    if (!host || !*path || *path == '-' || *authority == '-' || !has_none_of(path, "'!") ||
        memchr(authority, ':', (size_t)user))
        return false;
    remote->destination = xasprintf("%.*s%s", user, authority, host);
    remote->path = xstrdup(path + (string_after(path, "/~") != NULL));
    return has_none_of(remote->destination, " ");
}

static bool take_http(const char *scheme, char *authority, const char *path, struct remote *remote,
                      char **login)
{
    char *sign = strrchr(authority, '@');
    char *host = sign ? sign + 1 : authority;
    size_t length = strlen(path);

    while (length > 0 && path[length - 1] == '/')
        length--;
    if (sign)
        *login = xstrndup(authority, (size_t)(sign - authority));
    remote->site = xasprintf("%s%s", scheme, host);
    remote->url = xasprintf("%s%.*s", remote->site, (int)length, path);
    return take_host(host, remote) && has_none_of(path, " *,?#\\\"");
}

static bool take_url(const struct scheme *scheme, const char *url, struct remote *remote,
                     char **login)
{
    const char *rest = url + strlen(scheme->prefix);
    size_t length = strcspn(rest, "/");
    autotext struct text authority = {0};
    autofree char *path = xstrdup(rest + length);

    text_add_bytes(&authority, rest, length);
    remote->port = scheme->port;
    remote->uses_ssh = scheme->is_ssh;
    if (!scheme->is_ssh)
        return take_http(scheme->prefix, authority.data, path, remote, login);
    remote_url_decode(authority.data);
    remote_url_decode(path);
    return take_ssh(authority.data, path, remote);
}

enum remote_url_kind remote_url_parse(const char *url, struct remote *remote, char **login)
{
    const struct scheme *scheme = NULL;
    size_t colon = strcspn(url, ":");
    bool usable = false;

    for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
        if (string_after(url, schemes[i].prefix))
            scheme = &schemes[i];
    if (string_after(url, "file://") || !url[colon] || strcspn(url, "/") < colon)
        return REMOTE_URL_LOCAL;
    if (scheme) {
        usable = take_url(scheme, url, remote, login);
    } else if (url[colon + 1] != ':' && !string_after(url + colon, "://")) {
        autofree char *authority = xstrndup(url, colon);

        remote->port = 22;
        remote->uses_ssh = true;
        usable = !strchr(authority, '[') && take_ssh(authority, url + colon + 1, remote);
    }
    if (usable && remote->uses_ssh)
        remote->url = xstrdup(url);
    return usable ? REMOTE_URL_USABLE : REMOTE_URL_OTHER;
}
