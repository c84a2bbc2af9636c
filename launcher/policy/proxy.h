/* SPDX-License-Identifier: MIT */
/* Upstream proxies: their URLs and NO_PROXY lists. Pure: no system calls. */
#pragma once

#include "policy/ruleset.h"

enum {
    PROXY_MAX_URL = 2048,
    PROXY_ENDPOINT_SIZE = HOSTNAME_SIZE + 8,
};

struct proxy_scheme {
    const char *name;
    uint16_t port;        /* the default */
    bool socks;           /* version 5; otherwise the proxy speaks HTTP */
    bool tls;             /* between us and the proxy */
    bool takes_addresses; /* names are resolved here, not by the proxy */
};

struct proxy {
    const struct proxy_scheme *scheme;
    char host[HOSTNAME_SIZE]; /* a name, or an address without brackets */
    uint16_t port;
    char label[PROXY_ENDPOINT_SIZE]; /* "HOST:PORT", which is safe to show */
    char *user;                      /* NULL, like the password, if the URL has no login */
    char *password;
};

/* Takes "[SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/]". No error holds the login. */
bool proxy_parse(const char *url, struct proxy *proxy, struct error *error);
/* Leaves it zeroed. */
void proxy_free(struct proxy *proxy);
/* "USER:PASSWORD" in Base64, which the caller owns; or NULL. */
char *proxy_basic_credentials(const struct proxy *proxy);
/* Writes "HOST:PORT", with brackets around an IPv6 address. */
void proxy_format_endpoint(char out[PROXY_ENDPOINT_SIZE], const char *host, uint16_t port);

/* Whether a NO_PROXY list, of domains, addresses and ranges with optional ports, covers `to`. */
bool proxy_is_bypassed(const char *list, struct destination to);
