/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/outbound_route.h"

#include <errno.h>
#include <string.h>

#include "supervisor/egress/refuse.h"
#include "supervisor/events/emit.h"

static struct proxy_route route;

static void on_logged(struct receipt *receipt, bool written)
{
    struct outbound *outbound = CONTAINER_OF(receipt, struct outbound, receipt);

    if (!written) {
        outbound_fail(outbound, strerror(ECANCELED));
        return;
    }
    if (!outbound->logged)
        outbound_emit_connect(outbound, true);
    if (outbound->tunnel)
        upstream_open(outbound->tunnel);
    else
        dial_proceed(&outbound->dial);
}

/* No packet leaves before its connect or retry line is in the log. */
static void log_attempt(struct outbound *outbound)
{
    struct event event = outbound_event(outbound, outbound->logged ? EVENT_RETRY : EVENT_CONNECT);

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
        outbound_fail_with_errno(outbound, cause);
    else
        outbound_hand_over(outbound, fd);
}

static void on_tunnelled(struct tunnel *tunnel, int fd, const char *error)
{
    struct outbound *outbound = tunnel->owner;

    if (fd < 0) {
        event_trouble("%s", error);
        outbound_fail(outbound, error);
    } else {
        outbound_hand_over(outbound, fd);
    }
}

static void on_tunnel_closed(struct tunnel *tunnel, bool lost, uint64_t sent)
{
    struct outbound *outbound = tunnel->owner;

    if (lost) {
        outbound_note_loss(outbound);
        outbound_note_most_sent(outbound, sent);
    }
    outbound_conclude_if_closed(outbound);
}

static void on_tunnel_reset(struct tunnel *tunnel)
{
    struct outbound *outbound = tunnel->owner;

    outbound->proxy_has_reset = true;
    outbound_pass_reset_on(outbound);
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
            outbound_report_dropped(outbound, result->error);
        outbound_fail(outbound, result->error);
        return;
    }
    for (size_t i = 0; i < result->count; i++) {
        struct objection objection =
            decide_resolved(outbound->policy, &outbound->verdict, result->addresses[i],
                            outbound->to.port, result->own[i]);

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
        outbound_answer(outbound, GATEWAY_OK, -1);
        outbound_destroy(outbound);
    } else {
        refuse_resolved(outbound->to, refused, &mildest, outbound->verdict.muted);
        outbound_deny(outbound);
    }
}

void outbound_route_connect(struct outbound *outbound)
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

/* A bad proxy variable matters only to a run that can connect somewhere. */
bool outbound_route_prepare(const struct policy *policy, struct error *error)
{
    bool leaves = policy->ask;

    vec_each (rule, &policy->rules.rules)
        leaves |= rule_allows(*rule) && (*rule)->target != RULE_LOCALHOST;
    return !leaves || proxy_route_load(&route, policy, error);
}
