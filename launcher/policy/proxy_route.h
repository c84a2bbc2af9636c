/* Which upstream HTTP proxy, if any, a connection goes through. */
#pragma once

#include "policy/policy.h"
#include "policy/proxy.h"

/* A zeroed route sends everything straight to its destination. */
struct proxy_route {
    bool loaded;
    struct proxy for_http;
    struct proxy for_rest;
    const char *bypassed; /* NO_PROXY, or NULL */
};

/* Reads the proxies from the policy, or else from the caller's variables, unless that is done. */
bool proxy_route_load(struct proxy_route *route, const struct policy *policy, struct error *error);
/* The proxy for a destination, or NULL to go straight there. */
const struct proxy *proxy_route_for(const struct proxy_route *route, struct destination to,
                                    enum gateway_check check);
