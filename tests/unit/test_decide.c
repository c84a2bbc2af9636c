/* SPDX-License-Identifier: MIT */
/* The verdicts on connections and requests, as functions of a policy that no run has loaded. */
#include <criterion/criterion.h>

#include "base/wire.h"
#include "policy/decide.h"
#include "policy/lookup.h"
#include "policy/secret.h"

static struct policy policy;

static void add(struct ruleset *set, enum rule_effect effect, const char *text)
{
    struct error error;
    struct rule *rule = rule_parse(text, effect, &error);

    cr_assert(rule && ruleset_add(set, rule, &error), "%s", error.what);
}

static struct destination place(const char *host, uint16_t port)
{
    struct destination to = {.port = port};

    to.name = address_parse(host, &to.address) ? NULL : host;
    return to;
}

static enum outcome outcome(const char *host, uint16_t port)
{
    struct verdict verdict = decide_destination(&policy, place(host, port));

    return decide_outcome(&policy, place(host, port), &verdict);
}

Test(decide, each_outcome_has_its_cause)
{
    add(&policy.rules, RULE_ALLOW, "*.example.com");
    add(&policy.rules, RULE_DENY, "no.example.com");
    add(&policy.rules, RULE_MUTE, "noise.example");
    cr_expect_eq(outcome("a.example.com", 443), OUTCOME_ALLOWED);
    cr_expect_eq(outcome("a.example.com", 22), OUTCOME_UNLISTED);
    cr_expect_eq(outcome("no.example.com", 443), OUTCOME_DENIED);

    policy.ask = true;
    cr_expect_eq(outcome("other.example", 443), OUTCOME_ASK);
    cr_expect_eq(outcome("203.0.113.7", 22), OUTCOME_ASK);
    cr_expect_eq(outcome("no.example.com", 443), OUTCOME_DENIED);
    cr_expect_eq(outcome("noise.example", 443), OUTCOME_UNLISTED);
    cr_expect_eq(outcome("127.0.0.1", 22), OUTCOME_UNLISTED);
    cr_expect_eq(outcome("a.localhost", 80), OUTCOME_UNLISTED);
    cr_expect_eq(outcome("169.254.0.9", 80), OUTCOME_LINK_LOCAL);

    policy.offline = true;
    cr_expect_eq(outcome("other.example", 443), OUTCOME_OFFLINE);
}

Test(decide, a_secrets_host_is_inspected_even_under_a_tcp_rule)
{
    static struct secret secret;

    add(&policy.rules, RULE_ALLOW, "tcp://api.example:443");
    add(&policy.rules, RULE_ALLOW, "other.example");
    cr_expect_not(decide_destination(&policy, place("api.example", 443)).per_request);

    add(&secret.hosts, RULE_ALLOW, "https://api.example:443");
    vec_push(&policy.secrets, &secret);
    struct verdict verdict = decide_destination(&policy, place("api.example", 443));
    cr_expect(verdict.allowed && verdict.per_request && verdict.check == GATEWAY_CHECK_TLS);
    cr_expect_not(decide_destination(&policy, place("other.example", 443)).per_request);
    cr_expect(decide_granted(&policy, place("api.example", 80)).per_request);
    cr_expect_eq(decide_secret_check(&secret.hosts, place("api.example", 80)), GATEWAY_CHECK_NONE);
}

static struct objection resolved(const char *address, bool private_too, bool own)
{
    return decide_resolved(&policy, &(struct verdict){.private_too = private_too},
                           place(address, 0).address, 443, own);
}

Test(decide, only_a_private_range_can_be_opened_to_a_name)
{
    add(&policy.rules, RULE_DENY, "10.9.0.0/16");
    cr_expect_null(resolved("203.0.113.7", false, false).reason);
    cr_expect(resolved("10.0.0.1", false, false).only_private);
    cr_expect_null(resolved("10.0.0.1", true, false).reason);
    cr_expect_not_null(resolved("10.9.0.1", true, false).rule);
    cr_expect_str_eq(resolved("10.0.0.1", true, true).reason, "resolves to this machine");
    cr_expect_str_eq(resolved("127.0.0.1", true, false).reason, "resolves to loopback");
}

Test(decide, a_request_is_held_to_the_rules_and_then_to_its_credentials)
{
    enum {
        OURS = 1,
        OTHER = 2
    };
    static const struct {
        const char *path;
        struct request_facts facts;
        unsigned outcome;
    } cases[] = {
        {"/pkg/a", {.granted = false}, REQUEST_ALLOWED},
        {"/pkg/no/a", {.granted = true}, REQUEST_DENIED},
        {"/pkg/a", {.ambiguous = true}, REQUEST_AMBIGUOUS},
        {"/else", {.foreign = true, .guarding = OURS}, REQUEST_UNLISTED},
        {"/else", {.granted = true}, REQUEST_ALLOWED},
        {"/pkg/a", {.foreign = true, .carried = OTHER}, REQUEST_ALLOWED},
        {"/pkg/a", {.carried = OURS, .guarding = OURS, .usable = OURS}, REQUEST_ALLOWED},
        {"/pkg/a", {.carried = OURS, .guarding = OURS}, REQUEST_MISPLACED_SECRET},
        {"/pkg/a", {.foreign = true, .guarding = OURS}, REQUEST_FOREIGN_CREDENTIAL},
        {"/pkg/a", {.foreign = true, .shared = true, .guarding = OURS}, REQUEST_ALLOWED},
        {"/pkg/a",
         {.shared = true, .carried = OTHER, .guarding = OURS},
         REQUEST_FOREIGN_CREDENTIAL},
    };

    add(&policy.rules, RULE_ALLOW, "GET https://a.example/pkg/*");
    add(&policy.rules, RULE_DENY, "https://a.example/pkg/no/*");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct request_facts facts = cases[i].facts;

        facts.to = place("a.example", 443);
        facts.request = (struct rule_request){"GET", cases[i].path, cases[i].path};
        cr_expect_eq(decide_request(&policy.rules, &facts).outcome, cases[i].outcome, "case %zu",
                     i);
    }
}

/* A live change keeps its rules like this until it is sure to succeed. */
Test(decide, a_rule_with_no_ports_matches_nothing)
{
    add(&policy.rules, RULE_ALLOW, "old.example");
    add(&policy.rules, RULE_ALLOW, "new.example");
    add(&policy.rules, RULE_ALLOW, "203.0.113.0/24");
    add(&policy.rules, RULE_DENY, "https://old.example/x");
    for (size_t i = 1; i < policy.rules.rules.count; i++)
        policy.rules.rules.items[i]->ports.count = 0;
    cr_expect_eq(outcome("new.example", 0), OUTCOME_UNLISTED);
    cr_expect_eq(outcome("new.example", 443), OUTCOME_UNLISTED);
    cr_expect_eq(outcome("203.0.113.7", 443), OUTCOME_UNLISTED);
    struct verdict verdict = decide_destination(&policy, place("old.example", 443));
    cr_expect(verdict.allowed && !verdict.per_request);
}

static int lookup(const char *name, uint16_t type)
{
    return (int)lookup_decide(&policy, name, type, "desk.corp.example").kind;
}

Test(decide, a_lookup_beside_an_allowed_name)
{
    add(&policy.rules, RULE_ALLOW, "db.example:27017");
    add(&policy.rules, RULE_ALLOW, "*.wild.example");
    add(&policy.rules, RULE_DENY, "_ldap._tcp.db.example");
    cr_expect_eq(lookup("db.example", DNS_TYPE_A), LOOKUP_PLAIN);
    cr_expect_eq(lookup("db.example", DNS_TYPE_TXT), LOOKUP_RECORDS);
    cr_expect_eq(lookup("_mongodb._tcp.db.example", DNS_TYPE_SRV), LOOKUP_RECORDS);
    cr_expect_eq(lookup("_mongodb._tcp.db.example", DNS_TYPE_TXT), LOOKUP_HARMLESS);
    cr_expect_eq(lookup("_mongodbx._tcp.db.example", DNS_TYPE_SRV), LOOKUP_HARMLESS);
    cr_expect_eq(lookup("_ldap._tcp.db.example", DNS_TYPE_SRV), LOOKUP_PLAIN);
    cr_expect_eq(lookup("_mongodb._tcp.a.wild.example", DNS_TYPE_SRV), LOOKUP_UNNAMED);
    cr_expect_eq(lookup("a.wild.example", DNS_TYPE_TXT), LOOKUP_PLAIN);
    cr_expect_eq(lookup("db.example.corp.example", DNS_TYPE_A), LOOKUP_HARMLESS);
    cr_expect_eq(lookup("desk.corp.example", DNS_TYPE_A), LOOKUP_HARMLESS);
    cr_expect_eq(lookup("other.corp.example", DNS_TYPE_A), LOOKUP_PLAIN);
    cr_expect_eq(lookup("db.example.other.example", DNS_TYPE_A), LOOKUP_PLAIN);
}
