#include "policy/proxy.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/urlpath.h"
#include "policy/secret_value.h"

enum {
    DEFAULT_PORT = 80,
    MAX_URL_LENGTH = 2048,
};

static char *basic_credentials(const char *user_info, size_t length)
{
    autofree char *plain =
        xasprintf("%.*s%s", (int)length, user_info, memchr(user_info, ':', length) ? "" : ":");

    return urlpath_decode(plain) ? secret_value_to_base64(plain, strlen(plain)) : NULL;
}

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

static void format_endpoint(char *out, size_t size, const char *host, uint16_t port)
{
    bool v6 = strchr(host, ':');

    snprintf(out, size, "%s%s%s:%u", v6 ? "[" : "", host, v6 ? "]" : "", port);
}

bool proxy_parse(const char *url, struct proxy *proxy, struct error *error)
{
    autofree char *copy = xstrdup(url);
    char *rest = string_trim(copy);
    size_t scheme = strcspn(rest, ":/@");
    struct address address;

    *proxy = (struct proxy){0};
    if (strlen(rest) > MAX_URL_LENGTH)
        return error_set(error, "a proxy's URL may be %d bytes long at most", MAX_URL_LENGTH);
    if (string_after(rest + scheme, "://")) {
        if (strncasecmp(rest, "http://", strlen("http://")) != 0)
            return error_set(error, "only http:// proxies can be used, not %.*s://",
                             scheme > 16 ? 16 : (int)scheme, rest);
        rest += strlen("http://");
    }
    char *at = strrchr(rest, '@');
    char *place = at ? at + 1 : rest;
    place[strcspn(place, "/")] = '\0';
    const char *host = split_port(place, &proxy->port);
    if (host && address_parse(host, &address))
        string_copy(proxy->host, sizeof(proxy->host), host);
    else if (!host || !hostname_normalize(host, strlen(host), proxy->host))
        return error_set(error, "expected a proxy as http://[USER:PASSWORD@]HOST:PORT");
    if (proxy->port == 0)
        proxy->port = DEFAULT_PORT;
    format_endpoint(proxy->label, sizeof(proxy->label), proxy->host, proxy->port);
    if (at)
        proxy->credentials = basic_credentials(rest, (size_t)(at - rest));
    return !at || proxy->credentials || error_set(error, "a proxy's login cannot hold %%00");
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

char *proxy_request(const struct proxy *proxy, struct destination to)
{
    char target[sizeof(proxy->label)];
    struct text request = {0};

    format_endpoint(target, sizeof(target), to.name ? to.name : address_format(to.address).text,
                    to.port);
    text_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    if (proxy->credentials)
        text_printf(&request, "Proxy-Authorization: Basic %s\r\n", proxy->credentials);
    text_add(&request, "\r\n");
    return text_take(&request);
}

unsigned proxy_reply_status(const char *head, size_t length)
{
    size_t at = strlen("HTTP/1.1 ");
    unsigned status = 0;

    if (length < at + 4 || memcmp(head, "HTTP/1.", strlen("HTTP/1.")) != 0 || head[at - 1] != ' ')
        return 0;
    for (size_t i = at; i < at + 3; i++) {
        if (!isdigit((unsigned char)head[i]))
            return 0;
        status = status * 10 + (unsigned)(head[i] - '0');
    }
    return isspace((unsigned char)head[at + 3]) ? status : 0;
}
