/* SPDX-License-Identifier: MIT */
/* Which upstream proxy, if any, a connection goes through. */
#pragma once

#include "policy/policy.h"
#include "policy/proxy.h"

enum proxy_use {
    PROXY_FOR_TLS,
    PROXY_FOR_HTTP,
    PROXY_FOR_REST,
    PROXY_USES,
};

/* A zeroed route sends everything straight to its destination. */
struct proxy_route {
    bool loaded;
    struct proxy proxies[PROXY_USES];
    const char *bypassed; /* NO_PROXY, or NULL */
};

/* Whether one of the caller's variables names a proxy. */
bool proxy_route_has_variable(void);
/* Reads the proxies from the policy, or else from the caller's variables, unless that is done. */
bool proxy_route_load(struct proxy_route *route, const struct policy *policy, struct error *error);
/* What a connection is taken to carry. */
enum proxy_use proxy_route_use(uint16_t port, enum gateway_check check);
/* The proxy for a destination, or NULL to go straight there. */
const struct proxy *proxy_route_for(const struct proxy_route *route, struct destination to,
                                    enum gateway_check check);
