/* SPDX-License-Identifier: MIT */
/*
 * A change goes through the steps below, each of which may wait on the loop and may fail. Its rules
 * are already in the policy then, but dormant: a rule with no ports matches nothing. Only the last
 * step puts them in force, and that step cannot fail.
 */
#include "supervisor/egress/live_rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "policy/apply.h"
#include "policy/decide.h"
#include "policy/machine.h"
#include "policy/options.h"
#include "supervisor/box/box.h"
#include "supervisor/box/run_dir.h"
#include "supervisor/egress/hookmaps.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/egress/outbound.h"
#include "supervisor/egress/outbound_route.h"
#include "supervisor/egress/single_use.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/inspect/inspect.h"
#include "supervisor/secrets/secrets.h"

#define ORIGIN "live"

enum step {
    STEP_PARSE,
    STEP_LISTENERS,
    STEP_INSPECTOR,
    STEP_HOOK,
    STEP_LOG,
    STEP_COMMIT,
};

static struct policy *policy;
static bool finished;
static rule_list live_denials;          /* the deny rules that live changes added */
static VEC(struct live_change *) queue; /* the first is under way if `current.change` is set */

static struct {
    struct live_change *change;
    enum step step; /* the next */
    bool allowing;
    struct line line;
    size_t old_lines;
    rule_list added;
    rule_list lifted; /* the live denials that it takes back */
    ports *parked;    /* the ports of the dormant rules: `added`, then `lifted` */
    struct tier_call socket;
    struct hookmaps_wait hook;
    struct receipt receipt;
} current;

static bool is_among(const struct rule *rule, const void *context)
{
    const rule_list *list = context;

    vec_each (item, list)
        if (*item == rule)
            return true;
    return false;
}

static void swap_ports(const rule_list *rules, ports *parked)
{
    for (size_t i = 0; i < rules->count; i++) {
        ports other = parked[i];
        parked[i] = rules->items[i]->ports;
        rules->items[i]->ports = other;
    }
}

/* Switches the policy between the old rules and the new. The loop must only ever see the old. */
static void toggle(void)
{
    swap_ports(&current.added, current.parked);
    swap_ports(&current.lifted, current.parked + current.added.count);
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

/* If `rule` allows one host and every one of its ports is denied: the deny rule. Else NULL. */
static const struct rule *overruling_denial(const struct rule *rule)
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
            struct verdict verdict = decide_enforced(policy, to);
            if (verdict.allowed)
                return NULL;
            denial = verdict.rule;
        }
    }
    return denial;
}

static bool takes_effect(const rule_list *added, struct error *error)
{
    const struct rule *first = NULL;
    const struct rule *denial = NULL;

    vec_each (rule, added) {
        if (!rule_allows(*rule))
            continue;
        first = *rule;
        if (!(denial = overruling_denial(*rule)))
            return true;
    }
    if (!denial)
        return true;
    if (denial == policy->beyond_ceiling)
        return error_set_with_fix(
            error,
            error_of("%s is outside the machine's ceiling (%s)", first->text, denial->origin),
            "ask whoever manages this machine");
    if (is_among(denial, &live_denials))
        return error_set_with_fix(
            error, error_of("%s stays denied by \"deny = %s\"", first->text, denial->text),
            "first allow %s", denial->text);
    return error_set(error, "%s stays denied by \"deny = %s\" (%s), which only a restart can lift",
                     first->text, denial->text, denial->origin);
}

static void advance(const struct error *failure);

static void on_turn(struct timer *timer)
{
    (void)timer;
    if (!policy || current.change || queue.count == 0)
        return;
    current = (__typeof__(current)){.change = queue.items[0],
                                    .allowing = !string_equal(queue.items[0]->option, "deny"),
                                    .old_lines = policy->lines.count};
    advance(NULL);
}

static struct timer turn = {.fire = on_turn};

static void reply(const struct error *failure)
{
    struct live_change *change = queue.items[0];

    memmove((void *)queue.items, (void *)(queue.items + 1), --queue.count * sizeof(change));
    change->done(change, failure);
}

static void conclude(const struct error *failure)
{
    for (size_t i = 0; i < current.added.count + current.lifted.count; i++)
        ports_free(&current.parked[i]);
    free(current.parked);
    free(current.added.items);
    free(current.lifted.items);
    current.change = NULL;
    reply(failure);
    loop_after(&turn, 0);
}

static void roll_back(const struct error *failure)
{
    struct error ignored;

    tier_call_cancel(&current.socket);
    receipt_cancel(&current.receipt);
    listeners_settle(false);
    /* If this fails too, the hook passes more than it should, and the gateway refuses that. */
    if (current.step > STEP_HOOK)
        hookmaps_update(&ignored);
    ruleset_remove(&policy->rules, is_among, &current.added);
    policy->lines.count = current.old_lines;
    free(current.line.value);
    free(current.line.origin);
    conclude(failure);
}

static char *describe_change(void)
{
    autofree char *text = policy_line_text(&current.line);

    return xasprintf("%s%s", text, current.change->once ? " # once" : "");
}

static void commit(void)
{
    autofree char *text = describe_change();
    struct error error;
    size_t kept = 0;

    toggle();
    vec_each (denial, &live_denials)
        if (!is_among(*denial, &current.lifted))
            live_denials.items[kept++] = *denial;
    live_denials.count = kept;
    vec_each (rule, &current.added)
        if ((*rule)->effect == RULE_DENY)
            vec_push(&live_denials, *rule);
        else if (current.change->once)
            single_use_add(*rule);
    event_emit(&(struct event){.kind = EVENT_POLICY, .subject = text, .logged = current.allowing});
    listeners_settle(true);
    /* For an allow, this only adds the names that were first looked up since STEP_HOOK. */
    if (!hookmaps_update(&error))
        event_trouble("only the gateway follows \"%s\": %s", text, error.what);
    if (current.lifted.count > 0)
        ruleset_remove(&policy->rules, is_among, &current.lifted);
    outbound_policy_changed();
    run_dir_policy_changed();
    conclude(NULL);
}

static bool parse(struct error *error)
{
    size_t old_rules = policy->rules.rules.count;
    size_t old_secrets = policy->secrets.count;

    if (!machine_permits(policy, current.change->option, error))
        return false;
    if (current.allowing && policy->offline)
        return error_set(error, "the run is --offline, so nothing can be allowed");
    current.line =
        (struct line){options_find(current.change->option), xstrdup(current.change->rules),
                      xstrdup(ORIGIN), LAYER_COMMAND_LINE};
    bool parsed = policy_apply(policy, current.line, error);
    /* A preset may find a registry's token, but a running box cannot be given a placeholder. */
    policy->secrets.count = old_secrets;
    for (size_t i = old_rules; i < policy->rules.rules.count; i++)
        vec_push(&current.added, policy->rules.rules.items[i]);
    current.lifted = denials_lifted_by(&current.added);
    current.parked = xcalloc(current.added.count + current.lifted.count + 1, sizeof(ports));
    swap_ports(&current.added, current.parked);
    if (!parsed || !current.allowing)
        return parsed;

    toggle();
    bool possible = takes_effect(&current.added, error) && outbound_route_prepare(policy, error) &&
                    listeners_plan(policy, error);
    toggle();
    return possible;
}

static void on_socket(struct tier_call *call, const struct error *failure)
{
    struct error error;

    errno = call->cause ?: EIO;
    current.step = STEP_LISTENERS;
    advance(listeners_bind(failure ? -1 : call->result, &error) ? NULL : &error);
}

static void open_next_listener(void)
{
    int family = listeners_next_family();

    current.socket.done = on_socket;
    if (family == AF_UNSPEC)
        advance(NULL);
    else
        box_socket_start(family, &current.socket);
}

static void on_hook_updated(struct hookmaps_wait *wait, const struct error *failure)
{
    (void)wait;
    advance(failure);
}

/* The hook may pass a connection early, because the gateway still refuses it. */
static void open_hook(void)
{
    struct error error;

    toggle();
    bool queued = hookmaps_update(&error);
    toggle();
    current.hook.done = on_hook_updated;
    if (queued)
        hookmaps_await(&current.hook);
    else
        advance(&error);
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct error error = error_of("the change cannot be written to the log");

    (void)receipt;
    advance(written ? NULL : &error);
}

static void log_change(void)
{
    autofree char *text = describe_change();

    current.receipt.done = on_logged;
    log_commit(&(struct event){.kind = EVENT_POLICY, .subject = text}, &current.receipt);
}

/* Each step calls this when it has ended. */
static void advance(const struct error *failure)
{
    struct error error;

    if (!current.change)
        return;
    if (failure) {
        roll_back(failure);
        return;
    }
    /* A deny holds even if the hook or the log has failed. */
    if (current.step == STEP_HOOK && !current.allowing)
        current.step = STEP_COMMIT;
    switch (current.step++) {
    case STEP_PARSE:
        advance(parse(&error) ? NULL : &error);
        break;
    case STEP_LISTENERS:
        open_next_listener();
        break;
    case STEP_INSPECTOR:
        secrets_wake(policy);
        inspect_start_late(advance);
        break;
    case STEP_HOOK:
        open_hook();
        break;
    case STEP_LOG:
        log_change();
        break;
    case STEP_COMMIT:
        commit();
        break;
    }
}

void live_rules_submit(struct live_change *change)
{
    vec_push(&queue, change);
    if (finished)
        live_rules_finish();
    else
        loop_after(&turn, 0);
}

void live_rules_start(struct policy *run_policy)
{
    policy = run_policy;
    if (queue.count > 0)
        loop_after(&turn, 0);
}

void live_rules_finish(void)
{
    struct error error = error_of("the run has ended");

    finished = true;
    advance(&error);
    while (queue.count > 0)
        reply(&error);
}
