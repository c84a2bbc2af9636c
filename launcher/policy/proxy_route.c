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

/* A network with a proxy seldom has another way out, so each variable stands in for the other. */
static bool choose(const struct policy *policy, bool http, struct proxy *proxy, struct error *error)
{
    static const char *const names[][4] = {
        {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"},
        {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"},
    };
    const char *name = "--proxy";
    const char *url = policy->proxy ? policy->proxy : first_set(names[http], 4, &name);
    struct error cause;

    free(proxy->credentials);
    *proxy = (struct proxy){0};
    return !url || !*url || proxy_parse(url, proxy, &cause) ||
           error_set_with_fix(error, error_of("%s: %s", name, cause.what),
                              "give --proxy URL, or --proxy none to connect directly");
}

bool proxy_route_load(struct proxy_route *route, const struct policy *policy, struct error *error)
{
    const char *name;

    if (!route->loaded) {
        route->bypassed = first_set((const char *const[]){"no_proxy", "NO_PROXY"}, 2, &name);
        route->loaded = choose(policy, false, &route->for_rest, error) &&
                        choose(policy, true, &route->for_http, error);
    }
    return route->loaded;
}

const struct proxy *proxy_route_for(const struct proxy_route *route, struct destination to,
                                    enum gateway_check check)
{
    const struct proxy *proxy =
        check == GATEWAY_CHECK_HTTP || to.port == 80 ? &route->for_http : &route->for_rest;

    if (proxy->port == 0 || (!to.name && address_classify(to.address) == ADDRESS_LOOPBACK))
        return NULL;
    return route->bypassed && proxy_is_bypassed(route->bypassed, to) ? NULL : proxy;
}
