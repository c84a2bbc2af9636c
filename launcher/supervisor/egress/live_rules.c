#include "supervisor/egress/live_rules.h"

#include <stdlib.h>

#include "policy/apply.h"
#include "policy/options.h"
#include "supervisor/events/activity.h"
#include "supervisor/events/log.h"

#define ORIGIN "live"

/* The deny rules that live changes added. */
static rule_list live_denials;

static bool is_among(const struct rule *rule, const void *context)
{
    const rule_list *list = context;

    vec_each (item, list)
        if (*item == rule)
            return true;
    return false;
}

/* Without its ports a rule matches nothing, which lifts it in a way that can be undone. */
static void swap_ports(const rule_list *lifted, ports *kept)
{
    for (size_t i = 0; i < lifted->count; i++) {
        ports other = kept[i];
        kept[i] = lifted->items[i]->ports;
        lifted->items[i]->ports = other;
    }
}

static rule_list denials_lifted_by(const rule_list *added)
{
    rule_list lifted = {0};

    vec_each (denial, &live_denials)
        vec_each (rule, added)
            if (rule_allows(*rule) && string_equal((*rule)->text, (*denial)->text) &&
                !is_among(*denial, &lifted))
                vec_push(&lifted, *denial);
    return lifted;
}

/* The deny rule that leaves nothing of an allow rule for one host, or NULL. */
static const struct rule *overruler(const struct ruleset *set, const struct rule *rule)
{
    bool one_address = rule->target == RULE_NETWORK && rule->prefix == ADDRESS_BITS;
    struct destination to = {rule->name, rule->network, 0};
    const struct rule *denial = NULL;

    if (rule->target == RULE_LOCALHOST)
        address_parse("127.0.0.1", &to.address);
    else if (rule->target != RULE_NAME && !one_address)
        return NULL;
    vec_each (range, &rule->ports) {
        for (unsigned port = range->first; port <= range->last; port++) {
            to.port = (uint16_t)port;
            struct verdict verdict = ruleset_decide(set, to);
            if (verdict.allowed)
                return NULL;
            denial = verdict.rule;
        }
    }
    return denial;
}

static bool takes_effect(const struct policy *policy, const rule_list *added, struct error *error)
{
    const struct rule *first = NULL;
    const struct rule *denial = NULL;

    vec_each (rule, added) {
        if (!rule_allows(*rule))
            continue;
        first = *rule;
        if (!(denial = overruler(&policy->rules, *rule)))
            return true;
    }
    if (!denial)
        return true;
    if (is_among(denial, &live_denials))
        return error_set_with_fix(
            error, error_of("%s stays denied by \"deny = %s\"", first->text, denial->text),
            "first allow %s", denial->text);
    return error_set(error, "%s stays denied by \"deny = %s\" (%s), which only a restart can lift",
                     first->text, denial->text, denial->origin);
}

static bool log_change(const struct line *line, struct error *error)
{
    struct text entry = log_begin("policy");
    autofree char *change = policy_line_text(line);

    log_string(&entry, "change", change);
    return log_commit(&entry) || error_set(error, "the change cannot be written to the log");
}

static void commit(struct policy *policy, const rule_list *added, const rule_list *lifted)
{
    size_t kept = 0;

    vec_each (denial, &live_denials)
        if (!is_among(*denial, lifted))
            live_denials.items[kept++] = *denial;
    live_denials.count = kept;
    vec_each (rule, added)
        if ((*rule)->effect == RULE_DENY)
            vec_push(&live_denials, *rule);
    if (lifted->count > 0)
        ruleset_remove(&policy->rules, is_among, lifted);
}

bool live_rules_apply(struct policy *policy, const char *option, const char *rules,
                      bool (*prepare)(struct error *error), struct error *error)
{
    bool allowing = !string_equal(option, "deny");
    size_t old_rules = policy->rules.rules.count;
    size_t old_lines = policy->lines.count;
    rule_list added = {0};

    if (allowing && policy->offline)
        return error_set(error, "the run is --offline, so nothing can be allowed");
    struct line line = {options_find(option), xstrdup(rules), xstrdup(ORIGIN), LAYER_COMMAND_LINE};
    bool parsed = policy_apply(policy, line, error);
    for (size_t i = old_rules; i < policy->rules.rules.count; i++)
        vec_push(&added, policy->rules.rules.items[i]);

    rule_list lifted = denials_lifted_by(&added);
    autofree ports *kept = xcalloc(lifted.count + 1, sizeof(*kept));
    swap_ports(&lifted, kept);
    /* A deny holds even if it cannot be logged. */
    bool applied = parsed &&
                   (!allowing || (takes_effect(policy, &added, error) && prepare(error))) &&
                   (log_change(&line, error) || !allowing);
    swap_ports(&lifted, kept);
    if (applied) {
        autofree char *text = policy_line_text(&line);
        commit(policy, &added, &lifted);
        activity_changed(text);
    } else {
        ruleset_remove(&policy->rules, is_among, &added);
        policy->lines.count = old_lines;
        free(line.value);
        free(line.origin);
    }
    free(added.items);
    free(lifted.items);
    return applied;
}
