/* SPDX-License-Identifier: MIT */
/* The egress rules of a run, indexed so that a decision costs the same however many there are. */
#pragma once

#include "base/table.h"
#include "policy/rule.h"
#include "proto/gateway_proto.h"

enum {
    RULESET_MAX_RULES = 100000,
};

typedef VEC(struct rule *) rule_list;

/* Empty when zeroed. */
struct ruleset {
    rule_list rules;
    struct table index;
    bool has_prefix[ADDRESS_BITS + 1];
};

/* Where a connection goes: a name, or else an address. */
struct destination {
    const char *name;
    struct address address;
    uint16_t port;
};

struct verdict {
    bool allowed;
    bool private_too; /* the name may resolve to a private range */
    bool per_request; /* request rules apply, so each request must be read and decided */
    bool muted;       /* a refusal is expected, and not worth the user's attention */
    enum gateway_check check;
    const struct rule *rule; /* the one that allowed or denied; NULL if none matched */
};

/* Takes `rule`. False, and the rule is freed, past RULESET_MAX_RULES. */
bool ruleset_add(struct ruleset *set, struct rule *rule, struct error *error);
/* Frees the rules for which `should_remove` is true. */
void ruleset_remove(struct ruleset *set,
                    bool (*should_remove)(const struct rule *rule, const void *context),
                    const void *context);
void ruleset_free(struct ruleset *set);

/* With port 0, the verdict is for a lookup: whether any port of the name is allowed. */
struct verdict ruleset_decide(const struct ruleset *set, struct destination to);
/* For one request on a connection that ruleset_decide() allowed. */
struct verdict ruleset_decide_request(const struct ruleset *set, struct destination to,
                                      const struct rule_request *request);
/* The rule that denies an address which a name resolved to, or NULL. */
const struct rule *ruleset_denial(const struct ruleset *set, struct address address, uint16_t port);
/*
 * The rule that denies a name on `port`, or some of its requests there; or NULL. With `name` NULL,
 * one that does so for any name, on any port.
 */
const struct rule *ruleset_name_denial(const struct ruleset *set, const char *name, uint16_t port);

/* The ports on which a name is allowed. The caller frees the set. */
ports ruleset_name_ports(const struct ruleset *set, const char *name);
/*
 * The address rules as a longest-prefix table: calls `entry` for enough networks that the longest
 * one around an address has exactly its allowed ports. Stops, and returns false, if `entry` does.
 */
bool ruleset_each_network(const struct ruleset *set,
                          bool (*entry)(struct address network, unsigned prefix,
                                        const ports *allowed, void *context),
                          void *context);
