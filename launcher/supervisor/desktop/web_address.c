/* SPDX-License-Identifier: MIT */
#include "supervisor/desktop/web_address.h"

#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/urlpath.h"

#define DIGITS "0123456789"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static bool is_loopback(const char *host)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "0.0.0.0", "::1", "::"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (string_equal(host, names[i]))
            return true;
    return string_ends_with(host, ".localhost");
}

/* A browser reads a host whose last label is a number as an address, in any base. */
static bool is_plain_host(const char *host, bool bracketed)
{
    const char *dot = strrchr(host, '.');
    const char *label = dot ? dot + 1 : host;
    struct address address;

    if (bracketed || strchr(DIGITS, *label))
        return address_parse(host, &address) && bracketed == (strchr(host, ':') != NULL);
    return host[strspn(host, "abcdefghijklmnopqrstuvwxyz-_." DIGITS)] == '\0';
}

/* Reads the scheme, host and port, which one of `ends` or the string's end must follow. */
static bool read_origin(const char *url, const char *ends, struct web_address *address)
{
    bool secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    uint64_t port = secure ? HTTPS_PORT : HTTP_PORT;

    if (!secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return false;
    const char *start = strchr(url, '/') + 2;
    autofree char *authority = xstrndup(start, strcspn(start, ends));
    bool bracketed = *authority == '[';
    char *rest = authority + bracketed;
    char *host = strsep(&rest, bracketed ? "]" : ":");

    if (bracketed && (!rest || (*rest && *rest++ != ':')))
        return false;
    if (rest && *rest && !string_to_number(rest, UINT16_MAX, &port))
        return false;
    string_lower(host);
    if (string_ends_with(host, "."))
        host[strlen(host) - 1] = '\0';
    address->port = (uint16_t)port;
    address->is_local = is_loopback(host);
    return port > 0 && is_plain_host(host, bracketed) &&
           string_copy(address->host, sizeof(address->host), host);
}

/* Sign-ins name their parameter differently, so any that holds a loopback address counts. */
static uint16_t find_callback(const char *url)
{
    autofree char *query = xstrdup(strchrnul(url, '?'));
    struct web_address target;

    if (!urlpath_decode(query))
        return 0;
    for (const char *at = query; (at = strchr(at, '=')); at++)
        if (read_origin(at + 1, "/?#&", &target) && target.is_local)
            return target.port;
    return 0;
}

bool web_address_parse(const char *url, struct web_address *address, struct error *error)
{
    *address = (struct web_address){0};
    for (const char *at = url; *at; at++)
        if (*at <= ' ' || *at > '~' || strchr("\"<>\\^`{|}", *at))
            return error_set(error, "the address has a character that must be percent-encoded");
    if (!read_origin(url, "/?#", address))
        return error_set(error, "only http://HOST[:PORT] and https://HOST[:PORT] addresses can be "
                                "opened, with a host in ASCII and no user name");
    address->callback = address->is_local ? 0 : find_callback(url);
    return true;
}
