/* SPDX-License-Identifier: MIT */
#include "policy/lookup.h"

#include <string.h>

#include "base/text.h"
#include "base/wire.h"
#include "policy/decide.h"

/*
 * _http and _grpclb are left out: apt and gRPC would follow the answer to a host that no rule
 * names, and without one they use the name itself.
 */
static const char *const services[] = {
    "amqp",         "amqps",     "caldav",     "caldavs",     "carddav",
    "carddavs",     "couchbase", "couchbases", "etcd-client", "etcd-client-ssl",
    "gc",           "imap",      "imaps",      "kerberos",    "kpasswd",
    "ldap",         "ldaps",     "matrix",     "matrix-fed",  "minecraft",
    "mongodb",      "mqtt",      "mysql",      "mysqlx",      "nats",
    "pop3",         "pop3s",     "postgresql", "redis",       "secure-mqtt",
    "sip",          "sips",      "submission", "submissions", "xmpp-client",
    "xmpps-client",
};

/* Whether the labels from `name` up to `host` are among the few that may lead a query. */
static bool has_known_prefix(const char *name, const char *host, uint16_t type)
{
    if (type == DNS_TYPE_TXT)
        return string_after(name, "_grpc_config.") == host ||
               string_after(name, "_kerberos.") == host;
    for (size_t i = 0; type == DNS_TYPE_SRV && *name == '_' && i < ARRAY_LEN(services); i++) {
        const char *rest = string_after(name + 1, services[i]);

        if (rest && string_after(rest, "._tcp.") == host)
            return true;
    }
    return false;
}

static const char *after_service_labels(const char *name)
{
    for (const char *dot; *name == '_' && (dot = strchr(name, '.'));)
        name = dot + 1;
    return name;
}

static struct verdict verdict_on(const struct policy *policy, const char *name)
{
    return decide_destination(policy, (struct destination){.name = name});
}

static bool is_spelled_out(struct verdict verdict)
{
    return verdict.allowed && verdict.rule != &decide_audit_rule &&
           verdict.rule->target == RULE_NAME;
}

/* With no search list, some resolvers append the domain of the machine's own name. */
static bool is_searched(const struct policy *policy, const char *host, const char *own)
{
    const char *domain = strchr(own, '.');

    if (!domain || !string_ends_with(host, domain))
        return false;
    autofree char *stem = xstrndup(host, strlen(host) - strlen(domain));
    return verdict_on(policy, stem).allowed;
}

struct lookup_verdict lookup_decide(const struct policy *policy, const char *name, uint16_t type,
                                    const char *own)
{
    const char *host = after_service_labels(name);
    struct verdict listed = ruleset_decide(&policy->rules, (struct destination){.name = name});
    struct verdict of_name = verdict_on(policy, name);
    struct verdict of_host = host == name ? of_name : verdict_on(policy, host);
    bool wants_records = type == DNS_TYPE_SRV || type == DNS_TYPE_TXT;
    bool is_known = has_known_prefix(name, host, type);

    if (listed.rule && !listed.allowed)
        return (struct lookup_verdict){LOOKUP_PLAIN, name, NULL};
    if (wants_records && is_spelled_out(of_name))
        return (struct lookup_verdict){LOOKUP_RECORDS, name, of_name.rule};
    /* --audit lets a box send anything anywhere. */
    if ((is_known || (wants_records && host == name)) &&
        (is_spelled_out(of_host) || (policy->audit && of_host.allowed)))
        return (struct lookup_verdict){LOOKUP_RECORDS, host, of_host.rule};
    if (is_known && type == DNS_TYPE_SRV &&
        (of_host.allowed ||
         decide_outcome(policy, (struct destination){.name = host}, &of_host) == OUTCOME_ASK))
        return (struct lookup_verdict){LOOKUP_UNNAMED, host, NULL};
    bool harmless = !of_name.allowed &&
                    (of_host.allowed || string_equal(host, own) || is_searched(policy, host, own));
    return (struct lookup_verdict){harmless ? LOOKUP_HARMLESS : LOOKUP_PLAIN, host, NULL};
}
