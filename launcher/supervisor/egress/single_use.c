/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/single_use.h"

static rule_list unused;

void single_use_add(struct rule *rule)
{
    vec_push(&unused, rule);
}

/* The rule stays in the policy, since verdicts point to it. With no ports it matches nothing. */
static bool spend(const struct rule *rule)
{
    vec_each (item, &unused) {
        if (*item != rule)
            continue;
        ports_free(&(*item)->ports);
        (*item)->ports = (ports){0};
        *item = unused.items[--unused.count];
        return true;
    }
    return false;
}

bool single_use_has(const struct rule *rule)
{
    vec_each (item, &unused)
        if (*item == rule)
            return true;
    return false;
}

bool single_use_connect(const struct verdict *verdict)
{
    return !verdict->rule->path && spend(verdict->rule);
}

void single_use_request(const struct ruleset *rules, const struct request_facts *facts)
{
    if (unused.count > 0)
        spend(ruleset_decide_request(rules, facts->to, &facts->request).rule);
}
