/* SPDX-License-Identifier: MIT */
#include "policy/proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/urlpath.h"
#include "policy/secret_value.h"

enum {
    MAX_SCHEME_SHOWN = 16,
};

/* A URL with no scheme has the first. GNOME's settings write the last. */
static const struct proxy_scheme schemes[] = {
    {.name = "http", .port = 80},
    {.name = "https", .port = 443, .tls = true},
    {.name = "socks5", .port = 1080, .socks = true, .takes_addresses = true},
    {.name = "socks5h", .port = 1080, .socks = true},
    {.name = "socks", .port = 1080, .socks = true},
};

/* Splits "HOST", "HOST:PORT", "[V6]", "[V6]:PORT" or "V6" in place. No port gives 0. */
static char *split_port(char *text, uint16_t *port)
{
    char *colon = strchr(text, ':');
    uint64_t number = 0;

    if (*text == '[') {
        char *end = strchr(++text, ']');
        if (!end || (end[1] && end[1] != ':'))
            return NULL;
        *end = '\0';
        colon = end[1] ? end + 1 : NULL;
    } else if (colon != strrchr(text, ':')) {
        colon = NULL;
    }
    if (colon && (!string_to_number(colon + 1, UINT16_MAX, &number) || number == 0))
        return NULL;
    if (colon)
        *colon = '\0';
    *port = (uint16_t)number;
    return text;
}

void proxy_format_endpoint(char out[PROXY_ENDPOINT_SIZE], const char *host, uint16_t port)
{
    bool v6 = strchr(host, ':');

    snprintf(out, PROXY_ENDPOINT_SIZE, "%s%s%s:%u", v6 ? "[" : "", host, v6 ? "]" : "", port);
}

static bool take_scheme(char **rest, struct proxy *proxy, struct error *error)
{
    char *name = *rest;
    size_t length = strcspn(name, ":/@");

    proxy->scheme = schemes;
    if (!string_after(name + length, "://"))
        return true;
    *rest += length + strlen("://");
    name[length] = '\0';
    string_lower(name);
    for (; proxy->scheme < schemes + ARRAY_LEN(schemes); proxy->scheme++)
        if (string_equal(name, proxy->scheme->name))
            return true;
    return error_set(error,
                     "a proxy can be http://, https://, socks5:// or socks5h://, not %.*s://",
                     MAX_SCHEME_SHOWN, name);
}

static bool parse_place(char *place, struct proxy *proxy, struct error *error)
{
    char *path = place;
    const char *host = split_port(strsep(&path, "/"), &proxy->port);
    struct address address;

    if (host && address_parse(host, &address))
        string_copy(proxy->host, sizeof(proxy->host), host);
    else if (!host || !hostname_normalize(host, strlen(host), proxy->host))
        return error_set(error, "expected a proxy as SCHEME://[USER:PASSWORD@]HOST:PORT");
    /* To curl, that path is a Unix socket. */
    if (proxy->scheme->socks && path && *path)
        return error_set(error, "a SOCKS proxy must be at a host and port, with no path");
    proxy->port = proxy->port ?: proxy->scheme->port;
    proxy_format_endpoint(proxy->label, proxy->host, proxy->port);
    return true;
}

static bool parse_login(char *login, struct proxy *proxy, struct error *error)
{
    char *user = strsep(&login, ":");

    if (!urlpath_decode(user) || (login && !urlpath_decode(login)))
        return error_set(error, "a proxy's login cannot hold %%00");
    const char *password = login ? login : "";
    if (proxy->scheme->socks && (strlen(user) > UINT8_MAX || strlen(password) > UINT8_MAX))
        return error_set(error, "a SOCKS user or password may be %d bytes long at most", UINT8_MAX);
    proxy->user = xstrdup(user);
    proxy->password = xstrdup(password);
    return true;
}

bool proxy_parse(const char *url, struct proxy *proxy, struct error *error)
{
    autofree char *copy = xstrdup(url);
    char *rest = string_trim(copy);

    *proxy = (struct proxy){0};
    if (strlen(rest) > PROXY_MAX_URL)
        return error_set(error, "a proxy's URL may be %d bytes long at most", PROXY_MAX_URL);
    if (!take_scheme(&rest, proxy, error))
        return false;
    char *at = strrchr(rest, '@');
    if (!at)
        return parse_place(rest, proxy, error);
    *at = '\0';
    return parse_place(at + 1, proxy, error) && parse_login(rest, proxy, error);
}

void proxy_free(struct proxy *proxy)
{
    free(proxy->user);
    free(proxy->password);
    *proxy = (struct proxy){0};
}

char *proxy_basic_credentials(const struct proxy *proxy)
{
    autofree char *plain = proxy->user ? xasprintf("%s:%s", proxy->user, proxy->password) : NULL;

    return plain ? secret_value_to_base64(plain, strlen(plain)) : NULL;
}

static bool covers_address(char *entry, struct address address)
{
    const char *network_text = strsep(&entry, "/");
    unsigned offset = strchr(network_text, ':') ? 0 : ADDRESS_V4_PREFIX;
    uint64_t length = ADDRESS_BITS - offset;
    struct address network;

    return address_parse(network_text, &network) &&
           (!entry || string_to_number(entry, length, &length)) &&
           address_is_v4(network) == address_is_v4(address) &&
           address_within(address, network, offset + (unsigned)length);
}

static bool covers_name(const char *entry, const char *name)
{
    char domain[HOSTNAME_SIZE];

    entry += strspn(entry, "*.");
    if (!hostname_normalize(entry, strlen(entry), domain) || !string_ends_with(name, domain))
        return false;
    size_t lead = strlen(name) - strlen(domain);
    return lead == 0 || name[lead - 1] == '.';
}

bool proxy_is_bypassed(const char *list, struct destination to)
{
    autofree char *copy = xstrdup(list);

    for (char *rest = copy, *word; (word = strsep(&rest, ",; \t"));) {
        uint16_t port;
        char *entry = split_port(word, &port);

        if (entry && (port == 0 || port == to.port) &&
            (string_equal(entry, "*") ||
             (to.name ? covers_name(entry, to.name) : covers_address(entry, to.address))))
            return true;
    }
    return false;
}
