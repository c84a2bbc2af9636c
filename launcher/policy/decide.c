/* SPDX-License-Identifier: MIT */
#include "policy/decide.h"

#include "base/text.h"
#include "policy/login_spec.h"

static char audit_text[] = "--audit";
const struct rule decide_audit_rule = {.text = audit_text};

bool decide_is_loopback(struct destination to)
{
    return !to.name && address_classify(to.address) == ADDRESS_LOOPBACK &&
           address_equal(to.address, address_unwrapped(to.address));
}

static bool can_be_dialled(struct destination to)
{
    enum address_class class = address_classify(to.address);

    return decide_is_loopback(to) ||
           (class != ADDRESS_LOOPBACK && class != ADDRESS_UNROUTABLE && class != ADDRESS_IN_BOX);
}

/* A resolver or a proxy would take these for a loopback or some other address. */
static bool is_address_like(const char *name)
{
    return rule_name_is_numeric(name) || string_equal(name, "localhost") ||
           string_ends_with(name, ".localhost");
}

bool decide_secret_guards(const struct ruleset *hosts, struct destination to)
{
    to.port = to.name ? 0 : to.port;
    return ruleset_decide(hosts, to).allowed;
}

enum gateway_check decide_secret_check(const struct ruleset *hosts, struct destination to)
{
    struct verdict verdict = ruleset_decide(hosts, to);

    if (!verdict.allowed)
        return GATEWAY_CHECK_NONE;
    return verdict.rule->scheme == RULE_HTTP ? GATEWAY_CHECK_HTTP : GATEWAY_CHECK_TLS;
}

/* A secret's host is always inspected, whatever other rule, such as tcp://, allows the port. */
static void mark_inspected(const struct policy *policy, struct destination to,
                           struct verdict *verdict)
{
    enum gateway_check demanded = GATEWAY_CHECK_NONE;
    bool inspected = policy->inspect;

    for (size_t i = 0; i < policy->secrets.count + policy->logins.count; i++) {
        const struct ruleset *hosts =
            i < policy->secrets.count
                ? &policy->secrets.items[i]->hosts
                : &policy->logins.items[i - policy->secrets.count]->reach.hosts;

        if (demanded != GATEWAY_CHECK_TLS)
            demanded = decide_secret_check(hosts, to) ?: demanded;
        inspected = inspected || decide_secret_guards(hosts, to);
    }
    if (demanded != GATEWAY_CHECK_NONE)
        verdict->check = demanded;
    if (inspected && verdict->check != GATEWAY_CHECK_NONE)
        verdict->per_request = true;
}

/*
 * The ceiling's own check holds too. Without it, a connection to a name under the ceiling could ask
 * the same server for a name that is not.
 */
static struct verdict under_ceiling(const struct policy *policy, struct destination to,
                                    struct verdict verdict)
{
    if (!policy->beyond_ceiling || (verdict.rule && !verdict.allowed))
        return verdict;
    struct verdict most = ruleset_decide(&policy->ceiling, to);
    bool conflicts = verdict.allowed && verdict.check != GATEWAY_CHECK_NONE &&
                     most.check != GATEWAY_CHECK_NONE && verdict.check != most.check;

    if (!most.allowed || conflicts)
        return (struct verdict){.rule = policy->beyond_ceiling, .muted = verdict.muted};
    verdict.check = most.check ?: verdict.check;
    verdict.per_request |= most.per_request;
    return verdict;
}

static bool a_rule_could_allow(struct destination to)
{
    return to.name || (can_be_dialled(to) && address_classify(to.address) != ADDRESS_LINK_LOCAL);
}

static struct verdict decide(const struct policy *policy, struct destination to, bool audit)
{
    struct verdict verdict = ruleset_decide(&policy->rules, to);

    if (to.name && is_address_like(to.name))
        return (struct verdict){.muted = verdict.muted};
    if (audit && !verdict.rule && a_rule_could_allow(to)) {
        verdict.allowed = true;
        verdict.rule = &decide_audit_rule;
        verdict.check = verdict.check ?: decide_usual_check(to);
    }
    if (!to.name && verdict.allowed) {
        const struct rule *denial = ruleset_denial(&policy->rules, to.address, to.port);
        if (denial || !can_be_dialled(to))
            return (struct verdict){.rule = denial, .muted = verdict.muted};
    }
    verdict = under_ceiling(policy, to, verdict);
    if (verdict.allowed)
        mark_inspected(policy, to, &verdict);
    if (!audit || !verdict.allowed || verdict.per_request)
        return verdict;
    verdict.check = GATEWAY_CHECK_NONE; /* as a tcp:// rule would have it */
    return under_ceiling(policy, to, verdict);
}

struct verdict decide_enforced(const struct policy *policy, struct destination to)
{
    return decide(policy, to, false);
}

struct verdict decide_destination(const struct policy *policy, struct destination to)
{
    return decide(policy, to, policy->audit);
}

struct objection decide_resolved(const struct policy *policy, const struct verdict *verdict,
                                 struct address address, uint16_t port, bool own)
{
    static const char *const never[] = {
        [ADDRESS_LOOPBACK] = "resolves to loopback",
        [ADDRESS_LINK_LOCAL] = "resolves to a link-local or metadata address",
        [ADDRESS_UNROUTABLE] = "resolves to an unroutable address",
        [ADDRESS_IN_BOX] = "resolves to an address of the box",
    };
    enum address_class class = address_classify(address);

    if (never[class])
        return (struct objection){.reason = never[class]};
    if (own)
        return (struct objection){.reason = "resolves to this machine"};
    const struct rule *denial = ruleset_denial(&policy->rules, address, port);
    if (denial)
        return (struct objection){.reason = "resolves to a denied address", .rule = denial};
    if (class == ADDRESS_PRIVATE && !verdict->private_too && !policy->audit)
        return (struct objection){.reason = "resolves to a private range", .only_private = true};
    return (struct objection){0};
}

static const struct rule *denial_of(const struct policy *policy, const char *host, uint16_t port)
{
    struct address address;

    if (address_parse(host, &address))
        return address_classify(address) == ADDRESS_LOOPBACK
                   ? NULL
                   : ruleset_denial(&policy->rules, address, port);
    return is_address_like(host) ? NULL : ruleset_name_denial(&policy->rules, host, port);
}

/* A server may go by the port that was named, or ignore it, so both ports count. */
const struct rule *decide_claim(const struct policy *policy, struct destination to,
                                const char *claimed, uint16_t port)
{
    if (!*claimed)
        return ruleset_name_denial(&policy->rules, NULL, 0);
    return denial_of(policy, claimed, port ?: to.port) ?: denial_of(policy, claimed, to.port);
}

static void check_credentials(const struct request_facts *facts, struct request_verdict *verdict)
{
    uint64_t misplaced = facts->carried & ~facts->usable;
    uint64_t of_other_hosts = misplaced & ~facts->guarding;

    if ((facts->foreign && !facts->shared) || of_other_hosts) {
        verdict->outcome = REQUEST_FOREIGN_CREDENTIAL;
        verdict->secrets = facts->guarding;
    } else if (misplaced) {
        verdict->outcome = REQUEST_MISPLACED_SECRET;
        verdict->secrets = misplaced;
    }
}

static bool allows_query(const struct ruleset *rules, const struct request_facts *facts)
{
    struct rule_request query = facts->request;

    query.method = RULE_POSTED_QUERY;
    return string_equal(facts->request.method, "POST") &&
           ruleset_decide_request(rules, facts->to, &query).allowed;
}

struct request_verdict decide_request(const struct ruleset *rules,
                                      const struct request_facts *facts)
{
    struct verdict by_rules = ruleset_decide_request(rules, facts->to, &facts->request);
    struct request_verdict verdict = {.ruled = ruleset_decide(rules, facts->to).per_request};
    bool unlisted = !by_rules.allowed && !by_rules.rule && !facts->granted;

    const struct policy *policy = facts->policy;

    verdict.only_queries = unlisted && allows_query(rules, facts);
    if (policy && policy->audit && unlisted) {
        verdict.unenforced = !verdict.only_queries;
        unlisted = verdict.only_queries = false;
    }
    if (policy && policy->beyond_ceiling && (by_rules.allowed || !by_rules.rule)) {
        bool covered = ruleset_decide_request(&policy->ceiling, facts->to, &facts->request).allowed;

        verdict.ruled |= ruleset_decide(&policy->ceiling, facts->to).per_request;
        if (!covered && allows_query(&policy->ceiling, facts))
            verdict.only_queries |= !unlisted;
        else if (!covered)
            by_rules = (struct verdict){.rule = policy->beyond_ceiling, .muted = by_rules.muted};
    }
    if (!by_rules.allowed && by_rules.rule) {
        verdict.outcome = REQUEST_DENIED;
        verdict.rule = by_rules.rule;
        verdict.muted = by_rules.muted;
    } else if (verdict.ruled && facts->ambiguous) {
        verdict.outcome = REQUEST_AMBIGUOUS;
    } else if (unlisted && !verdict.only_queries) {
        verdict.outcome = REQUEST_UNLISTED;
        verdict.muted = by_rules.muted;
    } else if (facts->guarding) {
        check_credentials(facts, &verdict);
    }
    return verdict;
}

char *decide_subject(struct destination to)
{
    const char *host = decide_host(to);

    if (host)
        return xasprintf("%s:%u", host, to.port);
    return xasprintf(address_is_v4(to.address) ? "%s:%u" : "[%s]:%u",
                     address_format(to.address).text, to.port);
}

char *decide_rule_for(struct destination to)
{
    if (to.name && is_address_like(to.name))
        return NULL;
    if (to.name && (to.port == 0 || to.port == 80 || to.port == 443))
        return xstrdup(to.name);
    if (!to.name && (!can_be_dialled(to) || address_classify(to.address) == ADDRESS_LINK_LOCAL))
        return NULL;
    return decide_subject(to);
}

enum outcome decide_outcome(const struct policy *policy, struct destination to,
                            const struct verdict *verdict)
{
    if (verdict->allowed)
        return OUTCOME_ALLOWED;
    if (verdict->rule)
        return OUTCOME_DENIED;
    if (policy->offline)
        return OUTCOME_OFFLINE;
    if (!to.name && address_classify(to.address) == ADDRESS_LINK_LOCAL)
        return OUTCOME_LINK_LOCAL;
    if (!policy->ask || verdict->muted || decide_is_loopback(to))
        return OUTCOME_UNLISTED;
    /* The user is asked only about what a rule could allow. */
    autofree char *rule = decide_rule_for(to);
    return rule ? OUTCOME_ASK : OUTCOME_UNLISTED;
}

struct verdict decide_granted(const struct policy *policy, struct destination to)
{
    struct verdict verdict = {.allowed = true,
                              .per_request = ruleset_decide(&policy->rules, to).per_request,
                              .check = decide_usual_check(to)};

    verdict = under_ceiling(policy, to, verdict);
    mark_inspected(policy, to, &verdict);
    return verdict;
}

enum gateway_check decide_usual_check(struct destination to)
{
    if (!to.name || (to.port != 80 && to.port != 443))
        return GATEWAY_CHECK_NONE;
    return to.port == 80 ? GATEWAY_CHECK_HTTP : GATEWAY_CHECK_TLS;
}

void decide_add_asked_ports(const struct policy *policy, ports *set)
{
    static const uint16_t usual[] = {22, 80, 443};

    if (policy->audit)
        ports_add(set, (struct port_range){1, UINT16_MAX});
    for (size_t i = 0; policy->ask && !policy->offline && i < ARRAY_LEN(usual); i++)
        ports_add(set, (struct port_range){usual[i], usual[i]});
}

const char *decide_host(struct destination to)
{
    return decide_is_loopback(to) ? "localhost" : to.name;
}
