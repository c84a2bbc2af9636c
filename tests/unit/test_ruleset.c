/* SPDX-License-Identifier: MIT */
/* Verdicts. */
#include <criterion/criterion.h>
#include <string.h>

#include "policy/ruleset.h"
#include "tests/unit/seeded.h"

static struct ruleset set;

static void clear(void)
{
    ruleset_free(&set);
}

TestSuite(ruleset, .fini = clear);

static void add(enum rule_effect effect, const char *text)
{
    struct error error;
    struct rule *rule = rule_parse(text, effect, &error);

    cr_assert(rule && ruleset_add(&set, rule, &error), "%s", error.what);
}

static struct destination place(const char *host, uint16_t port)
{
    struct destination to = {.port = port};

    to.name = address_parse(host, &to.address) ? NULL : host;
    return to;
}

static struct verdict decide(const char *host, uint16_t port)
{
    return ruleset_decide(&set, place(host, port));
}

static bool allows(const char *host, uint16_t port)
{
    return decide(host, port).allowed;
}

static bool allows_request(struct destination to, const char *method, const char *path)
{
    return ruleset_decide_request(&set, to, &(struct rule_request){method, path, path}).allowed;
}

Test(ruleset, a_name_allows_the_web_ports_each_with_its_check)
{
    cr_assert_not(allows("a.example", 443));
    add(RULE_ALLOW, "a.example");
    cr_assert(allows("a.example", 443) && decide("a.example", 443).check == GATEWAY_CHECK_TLS);
    cr_assert(allows("a.example", 80) && decide("a.example", 80).check == GATEWAY_CHECK_HTTP);
    cr_assert(!allows("a.example", 22) && !allows("x.a.example", 443) && !allows("example", 443));
}

Test(ruleset, a_scheme_states_the_check)
{
    add(RULE_ALLOW, "a.example:22,443");
    add(RULE_ALLOW, "https://a.example:8443");
    add(RULE_ALLOW, "tcp://b.example:443");
    cr_assert_eq(decide("a.example", 22).check, GATEWAY_CHECK_NONE);
    cr_assert_eq(decide("a.example", 443).check, GATEWAY_CHECK_TLS);
    cr_assert_eq(decide("a.example", 8443).check, GATEWAY_CHECK_TLS);
    cr_assert(allows("b.example", 443) && decide("b.example", 443).check == GATEWAY_CHECK_NONE);
}

Test(ruleset, any_name_is_neither_an_address_nor_private)
{
    add(RULE_ALLOW, "*");
    add(RULE_ALLOW_PRIVATE, "db.example");
    cr_assert(allows("a.example", 443) && !decide("a.example", 443).private_too);
    cr_assert(decide("db.example", 443).private_too);
    cr_assert(!allows("203.0.113.7", 443) && !allows("127.1", 443) && !allows("0x7f000001", 443));
}

Test(ruleset, a_lookup_succeeds_while_any_port_is_left)
{
    add(RULE_ALLOW, "a.example:22,443");
    add(RULE_DENY, "a.example:443");
    cr_assert(allows("a.example", 0));
    add(RULE_DENY, "*.example:22");
    cr_assert(!allows("a.example", 0) && decide("a.example", 0).rule->effect == RULE_DENY);
}

Test(ruleset, muting_decides_nothing)
{
    add(RULE_MUTE, "*.example");
    add(RULE_ALLOW, "a.example");
    cr_assert(allows("a.example", 443) && !allows("b.example", 443));
    cr_assert(decide("b.example", 0).muted && !decide("b.test", 0).muted);
}

Test(ruleset, a_wide_range_leaves_out_special_addresses)
{
    add(RULE_ALLOW, "0.0.0.0/0");
    add(RULE_ALLOW, "[::]/0:22");
    cr_assert(allows("203.0.113.7", 443) && allows("2001:db8::1", 22));
    cr_assert(!allows("169.254.169.254", 80) && !allows("127.0.0.1", 80));
    cr_assert(!allows("203.0.113.7", 22) && !allows("64:ff9b::127.0.0.1", 22));
    add(RULE_ALLOW, "169.254.169.254:80");
    add(RULE_ALLOW, "localhost:80");
    cr_assert(allows("169.254.169.254", 80) && allows("127.0.0.1", 80) && allows("::1", 80));
}

Test(ruleset, a_denied_range_holds_for_resolved_addresses_however_wrapped)
{
    add(RULE_DENY, "203.0.113.0/24");
    cr_assert(ruleset_denial(&set, place("203.0.113.7", 0).address, 22));
    cr_assert(ruleset_denial(&set, place("64:ff9b::203.0.113.7", 0).address, 22));
    cr_assert_null(ruleset_denial(&set, place("203.0.114.7", 0).address, 22));
}

Test(ruleset, request_rules_open_the_connection_and_judge_each_request)
{
    struct destination to = place("a.example", 443);

    add(RULE_ALLOW, "GET https://a.example/pkg/*");
    add(RULE_DENY, "https://a.example/pkg/bad");
    cr_assert(allows("a.example", 443) && decide("a.example", 443).per_request);
    cr_assert(allows_request(to, "GET", "/pkg/good"));
    cr_assert_not(allows_request(to, "GET", "/pkg/bad"));
    cr_assert_not(allows_request(to, "PUT", "/pkg/good"));
    cr_assert_not(allows_request(to, "GET", "/other"));
}

static bool is_denial(const struct rule *rule, const void *context)
{
    (void)context;
    return rule->effect == RULE_DENY;
}

Test(ruleset, a_request_rule_takes_ports_and_one_address_but_no_range)
{
    __attribute__((cleanup(strings_free))) strings rules = {0};
    struct error error;

    cr_assert(rule_split("GET https://203.0.113.7:443,8443/2024/*", &rules, &error));
    cr_assert_eq(rules.count, 1);
    add(RULE_ALLOW, rules.items[0]);
    add(RULE_ALLOW, "https://203.0.113.8/2024/*");
    cr_assert(allows_request(place("203.0.113.7", 8443), "GET", "/2024/a"));
    cr_assert(allows_request(place("203.0.113.8", 443), "GET", "/2024/a"));
    cr_assert_null(rule_parse("GET 203.0.113.0/24", RULE_ALLOW, &error));
}

Test(ruleset, removal_keeps_the_rest)
{
    add(RULE_DENY, "203.0.113.0/24");
    add(RULE_ALLOW, "203.0.113.7");
    cr_assert_not(allows("203.0.113.7", 443));
    ruleset_remove(&set, is_denial, NULL);
    cr_assert(allows("203.0.113.7", 443) && set.rules.count == 1);
}

Test(ruleset, size_is_bounded)
{
    struct error error;
    bool added = true;

    for (int i = 0; added && i <= RULESET_MAX_RULES; i++) {
        autofree char *name = xasprintf("h%d.example", i);
        added = ruleset_add(&set, rule_parse(name, RULE_ALLOW, &error), &error);
    }
    cr_assert(!added && set.rules.count == RULESET_MAX_RULES && strstr(error.what, "at most"));
    cr_assert(allows("h99999.example", 443) && !allows("h100000.example", 443));
}

static bool covers(const struct rule *rule, struct destination to)
{
    if (!ports_contain(&rule->ports, to.port) || (rule->target == RULE_NETWORK) == !!to.name)
        return false;
    if (!to.name)
        return address_within(to.address, rule->network, rule->prefix);
    if (rule->target != RULE_SUBDOMAINS)
        return rule->target == RULE_ANY_NAME || string_equal(to.name, rule->name);
    autofree char *suffix = xasprintf(".%s", rule->name);
    return string_ends_with(to.name, suffix);
}

static bool allowed_by_a_scan(struct destination to)
{
    bool allowed = false;

    vec_each (rule, &set.rules) {
        if (covers(*rule, to) && (*rule)->effect == RULE_DENY)
            return false;
        allowed |= covers(*rule, to);
    }
    return allowed;
}

Test(ruleset, the_index_agrees_with_a_scan_in_which_deny_wins)
{
    static const char *const targets[] = {
        "a.test",  "b.a.test",    "*.a.test",        "*.test",       "*", "10.0.0.0/8", "10.1.2.3",
        "ba.test", "10.1.0.0/17", "[2001:db8::]/32", "[2001:db8::1]"};
    static const char *const port_lists[] = {"", ":22", ":443", ":22-80"};
    static const char *const hosts[] = {"test",        "a.test",      "ba.test",    "b.a.test",
                                        "c.b.a.test",  "10.1.2.3",    "10.1.128.0", "11.0.0.0",
                                        "2001:db8::1", "2001:db8::2", "2001:db9::1"};
    static const uint16_t asked[] = {21, 22, 80, 81, 443};
    unsigned allowed = 0;

    for (int round = 0; round < 500; round++, clear()) {
        for (int i = 0; i < 6; i++) {
            autofree char *text = xasprintf("%s%s", PICK(targets), PICK(port_lists));
            add(seeded_below(4) ? RULE_ALLOW : RULE_DENY, text);
        }
        for (int i = 0; i < 20; i++) {
            const char *host = PICK(hosts);
            struct destination to = place(host, PICK(asked));
            bool wanted = allowed_by_a_scan(to);

            cr_assert_eq(allows(host, to.port), wanted, "round %d: %s:%u", round, host, to.port);
            allowed += wanted;
        }
    }
    cr_assert_gt(allowed, 1000);
}
