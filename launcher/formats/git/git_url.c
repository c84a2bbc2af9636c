/* SPDX-License-Identifier: MIT */
#include "formats/git/git_url.h"

#include <string.h>

#include "base/text.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

enum {
    SSH_PORT = 22,
};

static const struct {
    const char *prefix;
    uint16_t port;
} schemes[] = {{"https://", 443}, {"http://", 80}, {"git://", 9418}, {"ssh://", SSH_PORT}};

bool git_url_host(const char *url, char host[HOSTNAME_SIZE], uint16_t *port)
{
    const char *at = url;
    uint64_t number = SSH_PORT;

    for (size_t i = 0; i < ARRAY_LEN(schemes) && at == url; i++) {
        if (string_after(url, schemes[i].prefix)) {
            at += strlen(schemes[i].prefix);
            number = schemes[i].port;
        }
    }
    bool has_scheme = at != url;
    if (number == SSH_PORT && *at != '-' && at[strspn(at, WORD)] == '@')
        at += strspn(at, WORD) + 1;
    size_t length = strspn(at, WORD);
    if (*at == '-' || !hostname_normalize(at, length, host))
        return false;
    at += length;
    if (has_scheme && *at == ':') {
        autofree char *digits = xstrndup(at + 1, strcspn(at + 1, "/"));

        if (!string_to_number(digits, UINT16_MAX, &number) || number == 0)
            return false;
        at += 1 + strlen(digits);
    }
    *port = (uint16_t)number;
    /* git takes any other "name://" for a helper program's. */
    if (has_scheme ? *at && *at != '/' : *at++ != ':' || *at == '-' || string_after(at, "//"))
        return false;
    return !at[strspn(at, WORD "/~+")] || (has_scheme && !at[strspn(at, WORD "/~+%")]);
}

char *git_url_redacted(const char *url)
{
    const char *authority = string_after(url + strspn(url, WORD "+"), "://");

    if (!authority || strpbrk(url, " \t\n"))
        return NULL;
    const char *sign = memrchr(authority, '@', strcspn(authority, "/"));
    const char *rest = sign ? sign + 1 : authority;
    return xasprintf("%.*s%.*s", (int)(authority - url), url, (int)strcspn(rest, "?"), rest);
}
