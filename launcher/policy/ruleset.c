/* SPDX-License-Identifier: MIT */
#include "policy/ruleset.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define autolist __attribute__((cleanup(list_free)))

struct key {
    size_t length;
    uint8_t bytes[1 + HOSTNAME_SIZE];
};

static void list_free(rule_list *list)
{
    free(list->items);
}

static struct key name_key(enum rule_target target, const char *name)
{
    struct key key = {.length = 1 + strnlen(name, HOSTNAME_SIZE), .bytes = {(uint8_t)target}};

    memcpy(key.bytes + 1, name, key.length - 1);
    return key;
}

static struct key network_key(struct address address, unsigned prefix)
{
    struct key key = {.length = 2 + sizeof(address), .bytes = {RULE_NETWORK, (uint8_t)prefix}};

    memcpy(key.bytes + 2, address_masked(address, prefix).bytes, sizeof(address));
    return key;
}

static void index_rule(struct ruleset *set, struct rule *rule)
{
    struct key key = rule->target == RULE_NETWORK
                         ? network_key(rule->network, rule->prefix)
                         : name_key(rule->target, rule->name ? rule->name : "");
    rule_list *list = table_get(&set->index, key.bytes, key.length);

    if (!list) {
        list = xcalloc(1, sizeof(*list));
        table_put(&set->index, key.bytes, key.length, list);
    }
    vec_push(list, rule);
    vec_push(&set->rules, rule);
    if (rule->target == RULE_NETWORK)
        set->has_prefix[rule->prefix] = true;
}

bool ruleset_add(struct ruleset *set, struct rule *rule, struct error *error)
{
    if (set->rules.count >= RULESET_MAX_RULES) {
        rule_free(rule);
        return error_set(error, "a policy may have %d rules at most", RULESET_MAX_RULES);
    }
    index_rule(set, rule);
    return true;
}

static void release_list(void *list)
{
    list_free(list);
    free(list);
}

void ruleset_remove(struct ruleset *set,
                    bool (*should_remove)(const struct rule *rule, const void *context),
                    const void *context)
{
    autolist rule_list old = set->rules;

    table_free(&set->index, release_list);
    *set = (struct ruleset){0};
    vec_each (rule, &old) {
        if (!should_remove || should_remove(*rule, context))
            rule_free(*rule);
        else
            index_rule(set, *rule);
    }
}

void ruleset_free(struct ruleset *set)
{
    ruleset_remove(set, NULL, NULL);
}

static void gather(const struct ruleset *set, struct key key, bool may_allow, rule_list *found)
{
    const rule_list *list = table_get(&set->index, key.bytes, key.length);

    for (size_t i = 0; list && i < list->count; i++)
        if (may_allow || !rule_allows(list->items[i]))
            vec_push(found, list->items[i]);
}

/* These two give the matching rules, most specific first. */
static rule_list for_name(const struct ruleset *set, const char *name)
{
    rule_list found = {0};

    if (rule_name_is_numeric(name))
        return found;
    gather(set, name_key(RULE_NAME, name), true, &found);
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        gather(set, name_key(RULE_SUBDOMAINS, dot + 1), true, &found);
    gather(set, name_key(RULE_ANY_NAME, ""), true, &found);
    return found;
}

static rule_list for_network(const struct ruleset *set, struct address address, unsigned prefix)
{
    rule_list found = {0};
    struct address fence;
    unsigned fence_prefix;
    unsigned shortest_allow = 0;
    unsigned shortest =
        address_is_v4(address) && prefix >= ADDRESS_V4_PREFIX ? ADDRESS_V4_PREFIX : 0;

    if (!memchr(set->has_prefix, true, sizeof(set->has_prefix)))
        return found;
    for (size_t i = 0; address_fence(i, &fence, &fence_prefix); i++)
        if (fence_prefix <= prefix && fence_prefix > shortest_allow &&
            address_within(address, fence, fence_prefix))
            shortest_allow = fence_prefix;
    for (unsigned length = prefix + 1; length-- > shortest;)
        if (set->has_prefix[length])
            gather(set, network_key(address, length), length >= shortest_allow, &found);
    return found;
}

static rule_list for_destination(const struct ruleset *set, struct destination to)
{
    if (to.name)
        return for_name(set, to.name);
    rule_list found = for_network(set, to.address, ADDRESS_BITS);
    if (address_classify(to.address) == ADDRESS_LOOPBACK &&
        address_equal(to.address, address_unwrapped(to.address)))
        gather(set, name_key(RULE_LOCALHOST, ""), true, &found);
    return found;
}

static ports allowed_ports(const rule_list *rules)
{
    ports allowed = {0};

    vec_each (rule, rules)
        if (rule_allows(*rule))
            vec_each (range, &(*rule)->ports)
                ports_add(&allowed, *range);
    vec_each (rule, rules)
        if ((*rule)->effect == RULE_DENY && !(*rule)->path)
            vec_each (range, &(*rule)->ports)
                ports_remove(&allowed, *range);
    return allowed;
}

static bool is_by_name(const struct rule *rule)
{
    return rule->target != RULE_NETWORK && rule->target != RULE_LOCALHOST;
}

/* Of the rules that match a connection, the first of the highest rank says how it is checked. */
enum check_rank {
    RANK_NONE,    /* a denial of the whole connection */
    RANK_BY_PORT, /* a plain host */
    RANK_SCHEME,  /* http:// or https:// */
    RANK_TCP,     /* tcp://, by which the user asks for no check */
    RANK_REQUEST, /* a rule with a path, which cannot hold unless the requests are read */
};

static enum check_rank check_rank(const struct rule *rule)
{
    if (rule && rule->path)
        return RANK_REQUEST;
    if (!rule || !rule_allows(rule))
        return RANK_NONE;
    if (rule->scheme == RULE_TCP)
        return RANK_TCP;
    return rule->scheme == RULE_BY_PORT ? RANK_BY_PORT : RANK_SCHEME;
}

static enum gateway_check check_of(const struct rule *rule, uint16_t port)
{

    if (rule->scheme == RULE_TCP || (!is_by_name(rule) && !rule->path))
        return GATEWAY_CHECK_NONE;
    /* A rule about requests that names no port holds on both web ports. */
    if (rule->scheme == RULE_BY_PORT || (rule->effect == RULE_DENY && port == 80))
        return port == 443  ? GATEWAY_CHECK_TLS
               : port == 80 ? GATEWAY_CHECK_HTTP
                            : GATEWAY_CHECK_NONE;
    return rule->scheme == RULE_HTTPS ? GATEWAY_CHECK_TLS : GATEWAY_CHECK_HTTP;
}

static struct verdict decide_lookup(const rule_list *rules)
{
    ports allowed = allowed_ports(rules);
    struct verdict verdict = {.allowed = allowed.count > 0};

    ports_free(&allowed);
    vec_each (rule, rules) {
        verdict.muted |= (*rule)->effect == RULE_MUTE && !(*rule)->path;
        bool denies = (*rule)->effect == RULE_DENY && !(*rule)->path;
        if (!verdict.rule && (verdict.allowed ? rule_allows(*rule) : denies))
            verdict.rule = *rule;
    }
    return verdict;
}

/*
 * A check can refuse what another rule lets through, so a wildcard that allows demands none where
 * a plain rule allows the connection: any plain rule if the wildcard is for requests, else one that
 * names the host.
 */
static bool is_overtaken(const struct rule *rule, const struct rule *plain)
{
    if (!rule_allows(rule) || rule->scheme == RULE_TCP ||
        (rule->target != RULE_ANY_NAME && rule->target != RULE_SUBDOMAINS))
        return false;
    return plain && (rule->path || plain->target == RULE_NAME);
}

static const struct rule *first_plain_allow(const rule_list *rules, uint16_t port)
{
    vec_each (rule, rules)
        if (rule_allows(*rule) && !(*rule)->path && ports_contain(&(*rule)->ports, port))
            return *rule;
    return NULL;
}

/* With `request` NULL, the verdict is for the connection. */
static struct verdict decide(const rule_list *rules, uint16_t port,
                             const struct rule_request *request)
{
    struct verdict verdict = {0};
    const struct rule *denial = NULL;
    const struct rule *checker = NULL;
    const struct rule *plain = first_plain_allow(rules, port);

    vec_each (item, rules) {
        const struct rule *rule = *item;

        if (!ports_contain(&rule->ports, port) || (request && !rule_covers_request(rule, request)))
            continue;
        if (rule->effect == RULE_MUTE) {
            verdict.muted |= request || !rule->path;
            continue;
        }
        if (rule->effect == RULE_DENY && (request || !rule->path) && !denial)
            denial = rule;
        if (rule_allows(rule) && !verdict.rule)
            verdict.rule = rule;
        verdict.private_too |= rule->effect == RULE_ALLOW_PRIVATE;
        if (is_overtaken(rule, plain))
            continue;
        if (check_rank(rule) > check_rank(checker))
            checker = rule;
        verdict.per_request |= rule->path != NULL;
    }
    verdict.allowed = verdict.rule && !denial;
    if (denial)
        verdict.rule = denial;
    if (checker)
        verdict.check = check_of(checker, port);
    return verdict;
}

struct verdict ruleset_decide(const struct ruleset *set, struct destination to)
{
    autolist rule_list rules = for_destination(set, to);

    return to.port == 0 && to.name ? decide_lookup(&rules) : decide(&rules, to.port, NULL);
}

struct verdict ruleset_decide_request(const struct ruleset *set, struct destination to,
                                      const struct rule_request *request)
{
    autolist rule_list rules = for_destination(set, to);

    return decide(&rules, to.port, request);
}

const struct rule *ruleset_denial(const struct ruleset *set, struct address address, uint16_t port)
{
    const struct address forms[] = {address, address_unwrapped(address)};

    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        struct verdict verdict = ruleset_decide(set, (struct destination){NULL, forms[i], port});
        if (verdict.rule && !verdict.allowed)
            return verdict.rule;
    }
    return NULL;
}

const struct rule *ruleset_name_denial(const struct ruleset *set, const char *name, uint16_t port)
{
    autolist rule_list matching = name ? for_name(set, name) : (rule_list){0};
    const rule_list *rules = name ? &matching : &set->rules;

    vec_each (item, rules) {
        const struct rule *rule = *item;

        if (rule->effect == RULE_DENY && is_by_name(rule) &&
            (!name || ports_contain(&rule->ports, port)))
            return rule;
    }
    return NULL;
}

ports ruleset_name_ports(const struct ruleset *set, const char *name)
{
    autolist rule_list rules = for_name(set, name);

    return allowed_ports(&rules);
}

bool ruleset_each_network(const struct ruleset *set,
                          bool (*entry)(struct address network, unsigned prefix,
                                        const ports *allowed, void *context),
                          void *context)
{
    struct network {
        struct address address;
        unsigned prefix;
    } fence;
    VEC(struct network) networks = {0};
    bool accepted = true;

    vec_each (rule, &set->rules)
        if ((*rule)->target == RULE_NETWORK)
            vec_push(&networks, (struct network){(*rule)->network, (*rule)->prefix});
    for (size_t i = 0; networks.count > 0 && address_fence(i, &fence.address, &fence.prefix); i++)
        vec_push(&networks, fence);
    for (size_t i = 0; i < networks.count && accepted; i++) {
        struct network network = networks.items[i];
        autolist rule_list rules = for_network(set, network.address, network.prefix);
        ports allowed = allowed_ports(&rules);

        accepted = entry(network.address, network.prefix, &allowed, context);
        ports_free(&allowed);
    }
    free(networks.items);
    return accepted;
}
