/* Upstream HTTP proxies: their URLs, NO_PROXY lists and replies. Pure: no system calls. */
#pragma once

#include "policy/ruleset.h"

struct proxy {
    char host[HOSTNAME_SIZE]; /* a name, or an address without brackets */
    uint16_t port;
    char label[HOSTNAME_SIZE + 8]; /* "HOST:PORT", which is safe to show */
    char *credentials;             /* "USER:PASSWORD" in Base64, or NULL; the caller frees it */
};

/* Takes "[http://][USER[:PASSWORD]@]HOST[:PORT][/]". No error holds the credentials. */
bool proxy_parse(const char *url, struct proxy *proxy, struct error *error);
/* Whether a NO_PROXY list, of domains, addresses and ranges with optional ports, covers `to`. */
bool proxy_is_bypassed(const char *list, struct destination to);

/* The request for a tunnel to `to`. The caller owns it. */
char *proxy_request(const struct proxy *proxy, struct destination to);
/* The status in the head of a reply, or 0 if it is not HTTP. */
unsigned proxy_reply_status(const char *head, size_t length);
