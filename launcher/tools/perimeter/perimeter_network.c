/* SPDX-License-Identifier: MIT */
/* The ways out of a box, and into it. */
#include <string.h>

#include "policy/decide.h"
#include "policy/proxy_route.h"
#include "policy/secret.h"
#include "tools/perimeter/perimeter.h"

enum {
    WIDE_IPV4_PREFIX = ADDRESS_BITS - 8, /* wider than a /24 */
    WIDE_IPV6_PREFIX = 64,
    MANY_PORTS = 100,
};

static size_t count_ports(const ports *set)
{
    size_t count = 0;

    vec_each (range, set)
        count += range->last - range->first + 1U;
    return count;
}

/* NULL if no port is `first` or higher. */
static char *list_ports(const ports *set, unsigned first)
{
    struct text list = {0};

    vec_each (range, set) {
        unsigned from = range->first < first ? first : range->first;

        if (from <= range->last)
            text_printf(&list, "%s%u", list.length ? "," : "", from);
        if (from < range->last)
            text_printf(&list, "-%u", range->last);
    }
    return list.data;
}

static bool only_reads(const struct rule *rule)
{
    autofree char *methods = xstrdup(rule->methods ? rule->methods : "");

    for (char *rest = methods, *method; (method = strsep(&rest, ","));)
        if (!string_equal(method, "GET") && !string_equal(method, "HEAD") &&
            !string_equal(method, "OPTIONS") && !string_equal(method, RULE_GRAPHQL_QUERY))
            return false;
    return true;
}

static bool is_inspected(const struct policy *policy, const struct rule *rule)
{
    bool web = true;

    vec_each (range, &rule->ports)
        web &= range->first == range->last && (range->first == 80 || range->first == 443);
    if (rule->scheme == RULE_TCP || (rule->scheme == RULE_BY_PORT && (!web || !rule->name)))
        return false;
    vec_each (secret, &policy->secrets)
        if (rule->name &&
            ruleset_decide(&(*secret)->hosts, (struct destination){.name = rule->name}).allowed)
            return true;
    return policy->inspect;
}

static const char *risk_of(const struct policy *policy, const struct rule *rule)
{
    unsigned wide = address_is_v4(rule->network) ? WIDE_IPV4_PREFIX : WIDE_IPV6_PREFIX;

    if (rule->target == RULE_ANY_NAME)
        return "Every public host: the box can send anything anywhere.";
    if (rule->target == RULE_NETWORK && rule->prefix < wide)
        return "A wide range of addresses.";
    if (count_ports(&rule->ports) > MANY_PORTS)
        return "A wide range of ports.";
    if (rule->target == RULE_LOCALHOST)
        return "A service of this machine, which acts outside the box.";
    if (only_reads(rule))
        return NULL;
    if (rule->target == RULE_SUBDOMAINS)
        return "Whoever can get a name in this domain can receive uploads.";
    if (rule->path || rule->methods || is_inspected(policy, rule))
        return "These requests can carry uploads.";
    return "Not inspected: if the host accepts uploads, the box can send it anything. "
           "\"GET,HEAD https://HOST/*\" allows reads only.";
}

static const char *detail_of(const struct rule *rule)
{
    autofree char *numbers = list_ports(&rule->ports, 0);

    if (rule->effect == RULE_ALLOW_PRIVATE)
        return xasprintf("%s, private too", numbers);
    if (rule->path || rule->methods)
        return "inspected";
    return xasprintf("%s %s", count_ports(&rule->ports) == 1 ? "port" : "ports", numbers);
}

static const char *port_note(const struct rule *rule)
{
    autofree char *shared = list_ports(&rule->ports, FIRST_SHARED_PORT);
    bool one_address =
        rule->target == RULE_NAME || (rule->target == RULE_NETWORK && rule->prefix == ADDRESS_BITS);

    if (!shared)
        return NULL;
    if (one_address && count_ports(&rule->ports) == 1)
        return xasprintf("A server in the box cannot bind port %s on 0.0.0.0; 127.0.0.1 works.",
                         shared);
    return xasprintf("A server in the box cannot bind port %s on 0.0.0.0; give it another.",
                     shared);
}

static bool is_beyond_ceiling(const struct policy *policy, const struct rule *rule)
{
    return policy->beyond_ceiling && rule->target == RULE_NAME &&
           !ruleset_decide(&policy->ceiling, (struct destination){.name = rule->name}).allowed;
}

static void add_machine(struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;

    vec_each (rule, &policy->ceiling.rules)
        perimeter_add(perimeter, SECTION_SETTINGS,
                      (struct fact){.what = xasprintf("ceiling = %s", (*rule)->text),
                                    .origin = (*rule)->origin});
    if (policy->beyond_ceiling)
        perimeter_add(perimeter, SECTION_REFUSED,
                      (struct fact){.what = policy->beyond_ceiling->text,
                                    .origin = policy->beyond_ceiling->origin});
    vec_each (lock, &policy->locks)
        perimeter_add(
            perimeter, SECTION_SETTINGS,
            (struct fact){.what = xasprintf("lock = %s", lock->key), .origin = lock->origin});
}

static bool is_same_proxy(const struct proxy *a, const struct proxy *b)
{
    return a->scheme == b->scheme && string_equal(a->label, b->label);
}

static void add_proxies(struct perimeter *perimeter)
{
    static const char *const uses[PROXY_USES] = {
        [PROXY_FOR_HTTP] = "for plain HTTP", [PROXY_FOR_REST] = "for other protocols"};
    static struct proxy_route route;
    struct error error;

    if (!proxy_route_load(&route, perimeter->plan->policy, &error) ||
        proxy_is_bypassed(route.bypassed ?: "", (struct destination){.name = "name.invalid"}))
        return;
    for (enum proxy_use use = 0; use < PROXY_USES; use++) {
        const struct proxy *proxy = &route.proxies[use];

        if (!proxy->scheme || (use > 0 && is_same_proxy(proxy, route.proxies)))
            continue;
        bool is_plain = !proxy->scheme->socks && !proxy->scheme->tls;
        perimeter_add(
            perimeter, SECTION_SETTINGS,
            (struct fact){
                .what = is_plain ? xasprintf("proxy = %s", proxy->label)
                                 : xasprintf("proxy = %s://%s", proxy->scheme->name, proxy->label),
                .detail = uses[use],
                .origin = perimeter_origin(perimeter, "proxy") ?: "environment",
                .note = proxy->scheme->takes_addresses
                            ? NULL
                            : "It resolves names, so their addresses are not checked."});
    }
}

static void add_other_ways(struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;

    if (policy->ask && !policy->offline)
        perimeter_add(perimeter, SECTION_NETWORK,
                      (struct fact){.what = "what you approve",
                                    .detail = "in `agentjail watch`",
                                    .origin = perimeter_origin(perimeter, "ask")});
    if (perimeter->sections[SECTION_NETWORK].count > 0)
        add_proxies(perimeter);
    vec_each (item, &policy->published)
        perimeter_add(
            perimeter, SECTION_NETWORK,
            (struct fact){.what = xasprintf("from localhost:%u", item->host_port),
                          .detail = xasprintf("inward, to port %u", item->port),
                          .origin = item->origin,
                          .risk = "Any program of this machine can talk to that server."});
}

void perimeter_add_network(struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;

    vec_each (item, &policy->rules.rules) {
        const struct rule *rule = *item;
        struct fact fact = {.what = rule->text, .origin = rule->origin};

        if (rule->ports.count == 0) {
            fact.what = "anything not denied";
            fact.detail = "--audit";
            fact.risk = "Not enforcing: every host and port, this machine's servers too.";
            perimeter_add(perimeter, SECTION_NETWORK, fact);
        } else if (rule_allows(rule)) {
            fact.detail = detail_of(rule);
            fact.risk = risk_of(policy, rule);
            fact.note = is_beyond_ceiling(policy, rule)
                            ? "It has no effect: the machine's ceiling lacks it."
                            : port_note(rule);
            perimeter_add(perimeter, SECTION_NETWORK, fact);
        } else if (rule->effect == RULE_DENY) {
            perimeter_add(perimeter, SECTION_REFUSED, fact);
        }
    }
    add_other_ways(perimeter);
    add_machine(perimeter);
}
