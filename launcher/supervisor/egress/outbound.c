/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/outbound.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/ids.h"
#include "policy/decide.h"
#include "policy/proxy_route.h"
#include "supervisor/egress/ask.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/egress/names.h"
#include "supervisor/egress/refuse.h"
#include "supervisor/egress/resolve.h"
#include "supervisor/egress/single_use.h"
#include "supervisor/egress/syn_filters.h"
#include "supervisor/egress/unenforced.h"
#include "supervisor/egress/upstream.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/inspect/inspect.h"

enum {
    MAX_PROBES = 2 * GATEWAY_MAX_QUESTIONS, /* with the spares */
    SPARE_MS = 5000,
};

enum outbound_stage {
    STAGE_HELD,
    STAGE_RESOLVING,
    STAGE_DIALLING,
    STAGE_SPARE, /* a probe has connected, and its socket waits for a DIAL */
    STAGE_OPEN,
    STAGE_CUT,
    STAGE_CLOSED, /* by the gateway, which may use the id again; another helper still has it */
};

struct outbound {
    uint32_t id; /* in `by_id`, or for a probe in `probes` */
    enum outbound_stage stage;
    struct destination to;
    enum gateway_check passed;
    struct verdict verdict;
    unsigned question;
    bool granted; /* by the user, for this once */
    bool logged;  /* its connect line is written */
    struct receipt receipt;
    const struct proxy *proxy; /* NULL for a direct connection */
    struct tunnel *tunnel;     /* likewise */
    bool proxy_has_reset;
    struct resolve_request request;
    struct dial dial;
    char *claimed; /* the host that its bytes last named, or NULL */
    uint16_t claimed_port;

    bool is_probe;
    uint32_t probe_id; /* the gateway's */
    int spare;
    struct timer expiry;

    struct inspected inspected; /* `closed` is set while the inspector has the connection */
    uint64_t bytes_out;
    uint64_t bytes_in;
    uint64_t most_sent; /* the bytes that a later helper could send, if it failed */
    const char *error;
    bool lost;
};

#define CUT_BY_POLICY "cut by a change of policy"
#define RUN_ENDED "the run ended first"

static const struct policy *policy;
static struct gateway_link *gateway;
static struct proxy_route route;
static VEC(struct outbound *) by_id;
static struct ids probes;
static bool finishing;
static bool gave_up;

static struct outbound *find(uint32_t id)
{
    return id < by_id.count ? by_id.items[id] : NULL;
}

/* NULL where only a proxy knows it, or the name was never resolved. */
static const struct address *address_of(const struct outbound *outbound)
{
    if (outbound->dial.done)
        return &outbound->dial.reached;
    if (outbound->tunnel && !outbound->tunnel->to.name)
        return &outbound->tunnel->to.address;
    return outbound->to.name ? NULL : &outbound->to.address;
}

static struct event event_for(const struct outbound *outbound, enum event_kind kind)
{
    struct event event = {.kind = kind,
                          .host = decide_host(outbound->to),
                          .address = address_of(outbound),
                          .port = outbound->to.port};

    if (kind == EVENT_CONNECT) {
        event.rule = outbound->verdict.rule;
        event.proxy = outbound->proxy ? outbound->proxy->label : NULL;
        unenforced_mark(policy, outbound->to, &event);
    }
    return event;
}

static void emit_connect(struct outbound *outbound, bool already_logged)
{
    struct event event = event_for(outbound, EVENT_CONNECT);

    event.logged = already_logged;
    event_emit(&event);
    outbound->logged = true;
}

static void emit_close(const struct outbound *outbound, const char *error)
{
    struct event event = event_for(outbound, EVENT_CLOSE);

    event.bytes_out = outbound->bytes_out;
    event.bytes_in = outbound->bytes_in;
    event.reason = error;
    event_emit(&event);
}

static void destroy(struct outbound *outbound)
{
    resolve_cancel(&outbound->request);
    dial_cancel(&outbound->dial);
    if (outbound->tunnel)
        upstream_cancel(outbound->tunnel);
    free(outbound->tunnel);
    free(outbound->claimed);
    loop_cancel(&outbound->expiry);
    release_fd(&outbound->spare);
    if (outbound->is_probe)
        ids_release(&probes, outbound->id);
    else if (outbound->stage != STAGE_CLOSED)
        by_id.items[outbound->id] = NULL;
    free(outbound);
}

static void answer_probe(uint32_t id, enum gateway_port state)
{
    gateway_link_send(
        gateway, &(struct gateway_message){.type = GATEWAY_PROBED, .id = id, .detail = state}, -1);
}

static void answer(const struct outbound *outbound, enum gateway_status status, int fd)
{
    struct gateway_message message = {
        .type = GATEWAY_CONNECTED, .id = outbound->id, .status = status};

    if (!outbound->is_probe)
        gateway_link_send(gateway, &message, fd);
    else if (outbound->stage != STAGE_SPARE)
        answer_probe(outbound->probe_id,
                     status == GATEWAY_OK ? GATEWAY_PORT_OPEN : GATEWAY_PORT_CLOSED);
}

static void deny(struct outbound *outbound)
{
    answer(outbound, GATEWAY_DENIED, -1);
    destroy(outbound);
}

/* With `reason` NULL, the policy gives it. */
static void refuse(struct outbound *outbound, const char *reason)
{
    refuse_destination(policy, outbound->to, (struct event){.reason = reason});
    deny(outbound);
}

/* Even a connection that got no further than its lookup is logged: the name has left. */
static void fail(struct outbound *outbound, const char *error)
{
    if (receipt_cancel(&outbound->receipt) && !outbound->logged)
        emit_connect(outbound, true);
    if (outbound->stage == STAGE_RESOLVING)
        emit_connect(outbound, false);
    if (outbound->logged)
        emit_close(outbound, error);
    answer(outbound, GATEWAY_FAILED, -1);
    destroy(outbound);
}

static void report_dropped(const struct outbound *outbound, const char *cause)
{
    autofree char *subject = decide_subject(outbound->to);

    event_dropped(subject, cause);
}

static void fail_with_errno(struct outbound *outbound, int cause)
{
    if (dial_is_shortage(cause))
        report_dropped(outbound, strerror(cause));
    fail(outbound, strerror(cause));
}

static void report_loss(struct destination to, uint64_t sent, const char *cause)
{
    autofree char *subject = decide_subject(to);

    event_loss(subject, sent, cause);
}

/* A connection keeps its first error. */
static void note_loss(struct outbound *outbound)
{
    if (outbound->error)
        return;
    outbound->error = gave_up ? RUN_ENDED : inspector_fault_text(INSPECTOR_UNDELIVERED);
    outbound->lost = true;
}

static void note_most_sent(struct outbound *outbound, uint64_t sent)
{
    if (sent < outbound->most_sent)
        outbound->most_sent = sent;
}

/* The number of bytes sent is known only when every helper that carried them has closed. */
static void conclude_if_closed(struct outbound *outbound)
{
    if (outbound->stage != STAGE_CLOSED || outbound->inspected.closed ||
        (outbound->tunnel && outbound->tunnel->leg.is_open))
        return;
    if (outbound->bytes_out > outbound->most_sent)
        outbound->bytes_out = outbound->most_sent;
    if (outbound->lost)
        report_loss(outbound->to, outbound->bytes_out, outbound->error);
    emit_close(outbound, outbound->error);
    destroy(outbound);
}

static void on_inspected(struct inspected *inspected, enum inspector_fault fault, uint64_t sent)
{
    struct outbound *outbound = CONTAINER_OF(inspected, struct outbound, inspected);

    inspected->closed = NULL;
    if (fault == INSPECTOR_NO_ROOM) {
        outbound->error = inspector_fault_text(fault);
        outbound->lost = false;
        report_dropped(outbound, outbound->error);
    } else if (fault != INSPECTOR_NO_FAULT) {
        note_loss(outbound);
    }
    if (fault != INSPECTOR_NO_FAULT)
        note_most_sent(outbound, sent);
    conclude_if_closed(outbound);
}

static void on_expiry(struct timer *timer)
{
    fail(CONTAINER_OF(timer, struct outbound, expiry), NULL);
}

static void keep_spare(struct outbound *outbound, int fd)
{
    answer(outbound, GATEWAY_OK, -1);
    syn_filters_note_open(outbound->to.address, outbound->to.port);
    outbound->stage = STAGE_SPARE;
    outbound->spare = fd;
    outbound->expiry.fire = on_expiry;
    loop_after(&outbound->expiry, SPARE_MS);
}

/* The gateway delivers what is queued, and then resets the client. */
static void pass_reset_on(const struct outbound *outbound)
{
    if (outbound->stage == STAGE_OPEN && !outbound->verdict.per_request)
        gateway_link_send(
            gateway, &(struct gateway_message){.type = GATEWAY_SERVER_RESET, .id = outbound->id},
            -1);
    else if (outbound->stage != STAGE_SPARE)
        proxy_link_cut(&outbound->tunnel->leg);
}

static void hand_over(struct outbound *outbound, int fd)
{
    if (outbound->is_probe) {
        keep_spare(outbound, fd);
        return;
    }
    if (outbound->verdict.per_request)
        fd = inspect_adopt(outbound->to, &outbound->verdict, fd, &outbound->inspected);
    if (fd < 0) {
        fail_with_errno(outbound, errno);
        return;
    }
    outbound->inspected.closed = outbound->verdict.per_request ? on_inspected : NULL;
    outbound->most_sent = UINT64_MAX;
    outbound->stage = STAGE_OPEN;
    answer(outbound, GATEWAY_OK, fd);
    if (outbound->proxy_has_reset)
        pass_reset_on(outbound);
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct outbound *outbound = CONTAINER_OF(receipt, struct outbound, receipt);

    if (!written) {
        fail(outbound, strerror(ECANCELED));
        return;
    }
    if (!outbound->logged)
        emit_connect(outbound, true);
    if (outbound->tunnel)
        upstream_open(outbound->tunnel);
    else
        dial_proceed(&outbound->dial);
}

/* No packet leaves before its connect or retry line is in the log. */
static void log_attempt(struct outbound *outbound)
{
    struct event event = event_for(outbound, outbound->logged ? EVENT_RETRY : EVENT_CONNECT);

    outbound->receipt.done = on_logged;
    log_commit(&event, &outbound->receipt);
}

static void before_try(struct dial *dial)
{
    log_attempt(CONTAINER_OF(dial, struct outbound, dial));
}

static void on_dialled(struct dial *dial, int fd, int cause)
{
    struct outbound *outbound = CONTAINER_OF(dial, struct outbound, dial);

    receipt_cancel(&outbound->receipt); /* An earlier address may win while a retry waits. */
    if (fd < 0)
        fail_with_errno(outbound, cause);
    else
        hand_over(outbound, fd);
}

static void on_tunnelled(struct tunnel *tunnel, int fd, const char *error)
{
    struct outbound *outbound = tunnel->owner;

    if (fd < 0) {
        event_trouble("%s", error);
        fail(outbound, error);
    } else {
        hand_over(outbound, fd);
    }
}

static void on_tunnel_closed(struct tunnel *tunnel, bool lost, uint64_t sent)
{
    struct outbound *outbound = tunnel->owner;

    if (lost) {
        note_loss(outbound);
        note_most_sent(outbound, sent);
    }
    conclude_if_closed(outbound);
}

static void on_tunnel_reset(struct tunnel *tunnel)
{
    struct outbound *outbound = tunnel->owner;

    outbound->proxy_has_reset = true;
    pass_reset_on(outbound);
}

static void open_tunnel(struct outbound *outbound, struct destination to)
{
    outbound->stage = STAGE_DIALLING;
    outbound->tunnel = xcalloc(1, sizeof(*outbound->tunnel));
    *outbound->tunnel = (struct tunnel){.proxy = outbound->proxy,
                                        .to = to,
                                        .check = outbound->verdict.check,
                                        .done = on_tunnelled,
                                        .closed = on_tunnel_closed,
                                        .reset = on_tunnel_reset,
                                        .owner = outbound};
    log_attempt(outbound);
}

static void dial_to(struct outbound *outbound, const struct address *addresses, size_t count)
{
    outbound->stage = STAGE_DIALLING;
    outbound->dial =
        (struct dial){.done = on_dialled,
                      .before_try = before_try,
                      .sends_first = !outbound->is_probe && outbound->passed != GATEWAY_CHECK_NONE};
    dial_start(&outbound->dial, addresses, count, outbound->to.port);
}

static void on_resolved(struct resolve_request *request, const struct resolved *result)
{
    struct outbound *outbound = CONTAINER_OF(request, struct outbound, request);
    struct address usable[RESOLVE_MAX_ADDRESSES];
    struct objection mildest = {0};
    struct address refused = {{0}};
    size_t count = 0;

    if (result->error) {
        if (result->shortage)
            report_dropped(outbound, result->error);
        fail(outbound, result->error);
        return;
    }
    for (size_t i = 0; i < result->count; i++) {
        struct objection objection = decide_resolved(
            policy, &outbound->verdict, result->addresses[i], outbound->to.port, result->own[i]);

        if (!objection.reason) {
            usable[count++] = result->addresses[i];
        } else if (!mildest.only_private) {
            mildest = objection;
            refused = result->addresses[i];
        }
    }
    if (count > 0 && outbound->proxy) {
        open_tunnel(outbound,
                    (struct destination){.address = usable[0], .port = outbound->to.port});
    } else if (count > 0) {
        dial_to(outbound, usable, count);
    } else if (outbound->is_probe && outbound->passed == GATEWAY_CHECK_HTTP) {
        /* Its DIAL is refused instead, so that the client gets a reply that says why. */
        answer(outbound, GATEWAY_OK, -1);
        destroy(outbound);
    } else {
        refuse_resolved(outbound->to, refused, &mildest, outbound->verdict.muted);
        deny(outbound);
    }
}

static void connect_to_server(struct outbound *outbound)
{
    struct destination to = outbound->to;
    const struct rule *rule = outbound->verdict.rule;

    outbound->proxy = proxy_route_for(&route, to, outbound->verdict.check);
    if (outbound->proxy && !(to.name && outbound->proxy->scheme->takes_addresses)) {
        open_tunnel(outbound, to);
    } else if (to.name) {
        outbound->stage = STAGE_RESOLVING;
        outbound->request.done = on_resolved;
        resolve_start(&outbound->request, to.name, !rule || rule->target == RULE_NAME);
    } else if (address_classify(to.address) == ADDRESS_LOOPBACK) {
        bool v4 = address_is_v4(to.address);
        const struct address both[] = {dial_loopback(v4 ? AF_INET : AF_INET6),
                                       dial_loopback(v4 ? AF_INET6 : AF_INET)};
        dial_to(outbound, both, ARRAY_LEN(both));
    } else {
        dial_to(outbound, &to.address, 1);
    }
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
        connect_to_server(outbound);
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
            connect_to_server(outbound);
        }
    }
}

void outbound_init(const struct policy *run_policy, struct gateway_link *link)
{
    policy = run_policy;
    gateway = link;
    ask_init(policy, on_settled);
}

/* A bad proxy variable matters only to a run that can connect somewhere. */
bool outbound_prepare(struct error *error)
{
    bool leaves = policy->ask;

    vec_each (rule, &policy->rules.rules)
        leaves |= rule_allows(*rule) && (*rule)->target != RULE_LOCALHOST;
    return !leaves || proxy_route_load(&route, policy, error);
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

static struct outbound *create(struct destination to, enum gateway_check passed)
{
    struct outbound *outbound = xcalloc(1, sizeof(*outbound));

    outbound->to = to;
    outbound->passed = passed;
    outbound->spare = -1;
    return outbound;
}

bool outbound_probe(const struct gateway_message *message)
{
    struct destination to = names_destination(message->address, message->port);

    if (to.port == 0)
        return false;
    if (!listeners_catch(policy, to.address, to.port)) {
        syn_filters_note_open(to.address, to.port);
        answer_probe(message->id, GATEWAY_PORT_NOT_OURS);
        return true;
    }
    struct verdict verdict = decide_destination(policy, to);
    if (!admits(to, &verdict) || finishing) {
        answer_probe(message->id, GATEWAY_PORT_CLOSED);
    } else if (!verdict.allowed || single_use_has(verdict.rule) ||
               ids_in_use(&probes) == MAX_PROBES) {
        /* The user's answer is for one connection, which may not be this one. */
        answer_probe(message->id, GATEWAY_PORT_OPEN);
    } else {
        struct outbound *outbound = create(to, verdict.check);

        outbound->id = ids_take(&probes, outbound);
        outbound->is_probe = true;
        outbound->probe_id = message->id;
        outbound->verdict = verdict;
        connect_to_server(outbound);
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
        fail(spare, NULL);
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
        outbound = create(to, message->detail);
    }
    while (by_id.count <= message->id)
        vec_push(&by_id, NULL);
    by_id.items[message->id] = outbound;
    outbound->id = message->id;
    if (outbound->stage == STAGE_SPARE)
        hand_over(outbound, take_fd(&outbound->spare));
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
        note_loss(outbound);
    conclude_if_closed(outbound);
    return true;
}

void outbound_lost(const struct gateway_message *message)
{
    report_loss(names_destination(message->address, message->port), 0,
                gave_up ? RUN_ENDED : "the server could not be reached");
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
    if (outbound->tunnel && outbound->to.name && address_of(outbound))
        return !ruleset_denial(&policy->rules, *address_of(outbound), outbound->to.port);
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
            fail(probe, error);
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
            fail(outbound, CUT_BY_POLICY);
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

void outbound_give_up(void)
{
    gave_up = true;
}

void outbound_finish(void)
{
    outbound_drop_spares();
    vec_each (outbound, &by_id) {
        if (*outbound && (*outbound)->stage == STAGE_OPEN)
            event_trouble("data may be lost: the gateway did not say what it had delivered");
        if (*outbound)
            fail(*outbound, RUN_ENDED);
    }
}
