/* SPDX-License-Identifier: MIT */
#include "policy/proxy_route.h"

#include <stdlib.h>

static const char *first_set(const char *const names[], size_t count, const char **name)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = getenv(names[i]);
        *name = names[i];
        if (value && *value)
            return value;
    }
    return NULL;
}

#define HTTP "http_proxy", "HTTP_PROXY"
#define HTTPS "https_proxy", "HTTPS_PROXY"
#define ALL "all_proxy", "ALL_PROXY"

/*
 * As for curl, a protocol's own variable comes before all_proxy. A network with a proxy seldom has
 * another way out, so the variables of the other protocols come last.
 */
static const char *const variables[PROXY_USES][6] = {
    [PROXY_FOR_TLS] = {HTTPS, ALL, HTTP},
    [PROXY_FOR_HTTP] = {HTTP, ALL, HTTPS},
    [PROXY_FOR_REST] = {ALL, HTTPS, HTTP},
};

bool proxy_route_has_variable(void)
{
    const char *name;

    return first_set(variables[0], ARRAY_LEN(variables[0]), &name);
}

static bool choose(const struct policy *policy, enum proxy_use use, struct proxy *proxy,
                   struct error *error)
{
    const char *name = "--proxy";
    const char *url = policy->proxy ?: first_set(variables[use], ARRAY_LEN(variables[use]), &name);
    struct error cause;

    proxy_free(proxy);
    return !url || !*url || proxy_parse(url, proxy, &cause) ||
           error_set_with_fix(error, error_of("%s: %s", name, cause.what),
                              "give --proxy URL, or --proxy none to connect directly");
}

bool proxy_route_load(struct proxy_route *route, const struct policy *policy, struct error *error)
{
    const char *name;

    if (route->loaded)
        return true;
    route->bypassed = first_set((const char *const[]){"no_proxy", "NO_PROXY"}, 2, &name);
    for (enum proxy_use use = 0; use < PROXY_USES; use++)
        if (!choose(policy, use, &route->proxies[use], error))
            return false;
    route->loaded = true;
    return true;
}

enum proxy_use proxy_route_use(uint16_t port, enum gateway_check check)
{
    if (check != GATEWAY_CHECK_NONE)
        return check == GATEWAY_CHECK_TLS ? PROXY_FOR_TLS : PROXY_FOR_HTTP;
    if (port == 443)
        return PROXY_FOR_TLS;
    return port == 80 ? PROXY_FOR_HTTP : PROXY_FOR_REST;
}

const struct proxy *proxy_route_for(const struct proxy_route *route, struct destination to,
                                    enum gateway_check check)
{
    const struct proxy *proxy = &route->proxies[proxy_route_use(to.port, check)];

    if (proxy->port == 0 || (!to.name && address_classify(to.address) == ADDRESS_LOOPBACK))
        return NULL;
    return route->bypassed && proxy_is_bypassed(route->bypassed, to) ? NULL : proxy;
}
