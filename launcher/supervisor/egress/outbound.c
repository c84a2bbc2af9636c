/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/outbound.h"

#include <stdlib.h>

#include "base/ids.h"
#include "supervisor/egress/ask.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/egress/names.h"
#include "supervisor/egress/outbound_route.h"
#include "supervisor/egress/refuse.h"
#include "supervisor/egress/single_use.h"
#include "supervisor/egress/syn_filters.h"
#include "supervisor/egress/unenforced.h"
#include "supervisor/events/emit.h"

enum {
    MAX_PROBES = 2 * GATEWAY_MAX_QUESTIONS, /* with the spares */
};

#define CUT_BY_POLICY "cut by a change of policy"

static const struct policy *policy;
static struct gateway_link *gateway;
static VEC(struct outbound *) by_id;
static struct ids probes;
static bool finishing;

static struct outbound *find(uint32_t id)
{
    return id < by_id.count ? by_id.items[id] : NULL;
}

static void forget(struct outbound *outbound)
{
    if (outbound->is_probe)
        ids_release(&probes, outbound->id);
    else if (outbound->stage != STAGE_CLOSED)
        by_id.items[outbound->id] = NULL;
}

/* With `reason` NULL, the policy gives it. */
static void refuse(struct outbound *outbound, const char *reason)
{
    refuse_destination(policy, outbound->to, (struct event){.reason = reason});
    outbound_deny(outbound);
}

/* Whether the verdict allows a connection whose first bytes have `passed` this check. */
static bool satisfies(enum gateway_check passed, const struct verdict *verdict)
{
    return verdict->allowed && (verdict->check == GATEWAY_CHECK_NONE || verdict->check == passed);
}

static void decide(struct outbound *outbound)
{
    struct destination to = outbound->to;
    const char *refusal = NULL;

    outbound->verdict = decide_destination(policy, to);
    if (satisfies(outbound->passed, &outbound->verdict)) {
        outbound->granted = single_use_connect(&outbound->verdict);
        if (outbound->granted)
            outbound->verdict.rule = NULL;
        outbound_route_connect(outbound);
        return;
    }
    struct verdict granted = decide_granted(policy, to);
    bool asks = !finishing && decide_outcome(policy, to, &outbound->verdict) == OUTCOME_ASK &&
                satisfies(outbound->passed, &granted);
    outbound->question = asks ? ask_about(to, &refusal) : 0;
    if (outbound->question == 0)
        refuse(outbound, refusal);
}

static void on_settled(unsigned question, const char *refusal)
{
    vec_each (item, &by_id) {
        struct outbound *outbound = *item;

        if (!outbound || outbound->stage != STAGE_HELD || outbound->question != question)
            continue;
        if (refusal) {
            refuse(outbound, refusal);
        } else {
            outbound->granted = true;
            outbound->verdict = decide_granted(policy, outbound->to);
            outbound_route_connect(outbound);
        }
    }
}

void outbound_init(const struct policy *run_policy, struct gateway_link *link)
{
    policy = run_policy;
    gateway = link;
    outbound_state_init(link, forget);
    ask_init(policy, on_settled);
}

bool outbound_refused(const struct gateway_message *message)
{
    struct destination to = names_destination(message->address, message->port);

    if (message->detail >= GATEWAY_REFUSAL_END)
        return false;
    if (message->detail == GATEWAY_REFUSED_TCP && decide_is_loopback(to))
        refuse_closed_port(policy, to);
    else if (message->detail == GATEWAY_REFUSED_TCP || message->detail == GATEWAY_REFUSED_UDP)
        refuse_destination(policy, to,
                           (struct event){.udp = message->detail == GATEWAY_REFUSED_UDP});
    else
        refuse_bytes(policy, to, message->detail, message->name);
    if (message->detail == GATEWAY_REFUSED_TCP)
        ask_about_missed(to);
    return true;
}

/* Whether the box may send bytes towards `to`. If not, the refusal is logged. */
static bool admits(struct destination to, const struct verdict *verdict)
{
    if (verdict->allowed || decide_outcome(policy, to, verdict) == OUTCOME_ASK)
        return true;
    if (address_slot(to.address) != ADDRESS_SLOT_BOX)
        refuse_destination(policy, to, (struct event){0});
    return false;
}

bool outbound_probe(const struct gateway_message *message)
{
    struct destination to = names_destination(message->address, message->port);

    if (to.port == 0)
        return false;
    if (!listeners_catch(policy, to.address, to.port)) {
        syn_filters_note_open(to.address, to.port);
        outbound_answer_probe(message->id, GATEWAY_PORT_NOT_OURS);
        return true;
    }
    struct verdict verdict = decide_destination(policy, to);
    if (!admits(to, &verdict) || finishing) {
        outbound_answer_probe(message->id, GATEWAY_PORT_CLOSED);
    } else if (!verdict.allowed || single_use_has(verdict.rule) ||
               ids_in_use(&probes) == MAX_PROBES) {
        /* The user's answer is for one connection, which may not be this one. */
        outbound_answer_probe(message->id, GATEWAY_PORT_OPEN);
    } else {
        struct outbound *outbound = outbound_create(policy, to, verdict.check);

        outbound->id = ids_take(&probes, outbound);
        outbound->is_probe = true;
        outbound->probe_id = message->id;
        outbound->verdict = verdict;
        outbound_route_connect(outbound);
    }
    return true;
}

static bool is_same_server(struct destination a, struct destination b)
{
    const char *host = decide_host(a);

    return a.port == b.port &&
           (host ? string_equal(host, decide_host(b) ?: "") : address_equal(a.address, b.address));
}

/* The newest, since the server may have restarted after an older one. */
static struct outbound *find_spare(struct destination to)
{
    struct outbound *newest = NULL;

    for (uint32_t id = 0; ids_in_use(&probes) > 0 && id < probes.owners.count; id++) {
        struct outbound *probe = ids_owner(&probes, id);

        if (probe && probe->stage == STAGE_SPARE && is_same_server(probe->to, to) &&
            (!newest || probe->expiry.due > newest->expiry.due))
            newest = probe;
    }
    return newest;
}

void outbound_unused(const struct gateway_message *message)
{
    struct outbound *spare = find_spare(names_destination(message->address, message->port));

    if (spare)
        outbound_fail(spare, NULL);
}

bool outbound_classify(const struct gateway_message *message)
{
    struct destination to = names_destination(message->address, message->port);
    struct gateway_message reply = {
        .type = GATEWAY_ROUTE, .id = message->id, .status = GATEWAY_DENIED};

    if (to.port == 0)
        return false;
    struct verdict verdict = decide_destination(policy, to);
    if (admits(to, &verdict)) {
        reply.status = GATEWAY_OK;
        reply.detail = verdict.allowed ? verdict.check : decide_granted(policy, to).check;
        string_copy(reply.name, sizeof(reply.name), to.name ? to.name : "");
    }
    gateway_link_send(gateway, &reply, -1);
    return true;
}

bool outbound_dial(const struct gateway_message *message)
{
    if (message->id >= GATEWAY_MAX_CONNECTIONS || find(message->id) || message->port == 0 ||
        message->detail > GATEWAY_CHECK_HTTP)
        return false;

    struct destination to = names_destination(message->address, message->port);
    struct outbound *outbound = find_spare(to);
    if (outbound && outbound->passed == message->detail) {
        ids_release(&probes, outbound->id);
        loop_cancel(&outbound->expiry);
        outbound->is_probe = false;
    } else {
        outbound = outbound_create(policy, to, message->detail);
    }
    while (by_id.count <= message->id)
        vec_push(&by_id, NULL);
    by_id.items[message->id] = outbound;
    outbound->id = message->id;
    if (outbound->stage == STAGE_SPARE)
        outbound_hand_over(outbound, take_fd(&outbound->spare));
    else
        decide(outbound);
    return true;
}

bool outbound_closed(const struct gateway_message *message)
{
    struct outbound *outbound = find(message->id);

    if (!outbound || outbound->stage < STAGE_OPEN)
        return false;
    by_id.items[outbound->id] = NULL;
    outbound->stage = STAGE_CLOSED;
    outbound->bytes_out = message->bytes_out;
    outbound->bytes_in = message->bytes_in;
    if (policy->audit && (message->detail || outbound->claimed) && message->bytes_out > 0)
        unenforced_note_bytes(policy, outbound->to);
    if (message->status != GATEWAY_OK)
        outbound_note_loss(outbound);
    outbound_conclude_if_closed(outbound);
    return true;
}

void outbound_lost(const struct gateway_message *message)
{
    outbound_report_undialled(names_destination(message->address, message->port));
}

static void cut(struct outbound *outbound, const char *error)
{
    outbound->stage = STAGE_CUT;
    outbound->error = error;
    gateway_link_send(gateway, &(struct gateway_message){.type = GATEWAY_CUT, .id = outbound->id},
                      -1);
    if (outbound->inspected.closed)
        inspect_requests_cut(outbound->inspected.id);
    if (outbound->tunnel)
        proxy_link_cut(&outbound->tunnel->leg);
}

static const struct rule *claim_denial(const struct outbound *outbound)
{
    return outbound->claimed
               ? decide_claim(policy, outbound->to, outbound->claimed, outbound->claimed_port)
               : NULL;
}

bool outbound_host_found(const struct gateway_message *message)
{
    struct outbound *outbound = find(message->id);

    if (!outbound || outbound->stage != STAGE_OPEN)
        return outbound && outbound->stage == STAGE_CUT;
    free(outbound->claimed);
    outbound->claimed = xstrdup(message->name);
    outbound->claimed_port = message->port;

    const struct rule *denial = claim_denial(outbound);
    if (denial) {
        refuse_claim(outbound->to, outbound->claimed, denial);
        cut(outbound, "cut for the host that it named");
    } else {
        gateway_link_send(
            gateway, &(struct gateway_message){.type = GATEWAY_HOST_ALLOWED, .id = outbound->id},
            -1);
    }
    return true;
}

static bool is_still_allowed(const struct outbound *outbound)
{
    struct verdict now = decide_destination(policy, outbound->to);
    const struct dial *dial = &outbound->dial;

    if (outbound->granted && !now.rule)
        now = decide_granted(policy, outbound->to);
    if (!satisfies(outbound->passed, &now) || (now.per_request && !outbound->verdict.per_request))
        return false;
    if (claim_denial(outbound))
        return false;
    if (outbound->tunnel && outbound->to.name && outbound_address(outbound))
        return !ruleset_denial(&policy->rules, *outbound_address(outbound), outbound->to.port);
    for (size_t i = 0; i < dial->count; i++)
        if (ruleset_denial(&policy->rules, dial->attempts[i].address, outbound->to.port))
            return false;
    return outbound->stage < STAGE_SPARE || !dial->done ||
           !ruleset_denial(&policy->rules, dial->reached, outbound->to.port);
}

static void fail_probes(bool (*should_fail)(const struct outbound *probe), const char *error)
{
    for (uint32_t id = 0; id < probes.owners.count; id++) {
        struct outbound *probe = ids_owner(&probes, id);

        if (probe && should_fail(probe))
            outbound_fail(probe, error);
    }
}

static bool is_outdated(const struct outbound *probe)
{
    return !is_still_allowed(probe);
}

static bool is_spare(const struct outbound *probe)
{
    return probe->stage == STAGE_SPARE;
}

static bool is_under_way(const struct outbound *probe)
{
    return !is_spare(probe);
}

void outbound_policy_changed(void)
{
    gateway_link_send(gateway, &(struct gateway_message){.type = GATEWAY_FORGET}, -1);
    ask_policy_changed();
    fail_probes(is_outdated, CUT_BY_POLICY);
    vec_each (item, &by_id) {
        struct outbound *outbound = *item;

        if (!outbound || outbound->stage == STAGE_CUT ||
            (outbound->stage != STAGE_HELD && is_still_allowed(outbound)))
            continue;
        if (outbound->stage == STAGE_HELD)
            decide(outbound);
        else if (outbound->stage == STAGE_OPEN)
            cut(outbound, CUT_BY_POLICY);
        else
            outbound_fail(outbound, CUT_BY_POLICY);
    }
}

void outbound_release_held(void)
{
    finishing = true;
    fail_probes(is_under_way, RUN_ENDED);
    vec_each (outbound, &by_id)
        if (*outbound && (*outbound)->stage == STAGE_HELD)
            refuse(*outbound, ASK_UNANSWERED);
}

void outbound_drop_spares(void)
{
    fail_probes(is_spare, NULL);
}

void outbound_finish(void)
{
    outbound_drop_spares();
    vec_each (outbound, &by_id) {
        if (*outbound && (*outbound)->stage == STAGE_OPEN)
            event_trouble("data may be lost: the gateway did not say what it had delivered");
        if (*outbound)
            outbound_fail(*outbound, RUN_ENDED);
    }
}
