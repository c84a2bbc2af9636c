/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/outbound_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "supervisor/egress/syn_filters.h"
#include "supervisor/egress/unenforced.h"
#include "supervisor/events/emit.h"

enum {
    SPARE_MS = 5000,
};

static struct gateway_link *gateway;
static void (*forget)(struct outbound *outbound);
static bool gave_up;

void outbound_state_init(struct gateway_link *link, void (*on_forget)(struct outbound *outbound))
{
    gateway = link;
    forget = on_forget;
}

const struct address *outbound_address(const struct outbound *outbound)
{
    if (outbound->dial.done)
        return &outbound->dial.reached;
    if (outbound->tunnel && !outbound->tunnel->to.name)
        return &outbound->tunnel->to.address;
    return outbound->to.name ? NULL : &outbound->to.address;
}

struct event outbound_event(const struct outbound *outbound, enum event_kind kind)
{
    struct event event = {.kind = kind,
                          .host = decide_host(outbound->to),
                          .address = outbound_address(outbound),
                          .port = outbound->to.port};

    if (kind == EVENT_CONNECT) {
        event.rule = outbound->verdict.rule;
        event.proxy = outbound->proxy ? outbound->proxy->label : NULL;
        unenforced_mark(outbound->policy, outbound->to, &event);
    }
    return event;
}

void outbound_emit_connect(struct outbound *outbound, bool already_logged)
{
    struct event event = outbound_event(outbound, EVENT_CONNECT);

    event.logged = already_logged;
    event_emit(&event);
    outbound->logged = true;
}

static void emit_close(const struct outbound *outbound, const char *error)
{
    struct event event = outbound_event(outbound, EVENT_CLOSE);

    event.bytes_out = outbound->bytes_out;
    event.bytes_in = outbound->bytes_in;
    event.reason = error;
    event_emit(&event);
}

struct outbound *outbound_create(const struct policy *policy, struct destination to,
                                 enum gateway_check passed)
{
    struct outbound *outbound = xcalloc(1, sizeof(*outbound));

    outbound->policy = policy;
    outbound->to = to;
    outbound->passed = passed;
    outbound->spare = -1;
    return outbound;
}

void outbound_destroy(struct outbound *outbound)
{
    resolve_cancel(&outbound->request);
    dial_cancel(&outbound->dial);
    if (outbound->tunnel)
        upstream_cancel(outbound->tunnel);
    free(outbound->tunnel);
    free(outbound->claimed);
    loop_cancel(&outbound->expiry);
    release_fd(&outbound->spare);
    forget(outbound);
    free(outbound);
}

void outbound_answer_probe(uint32_t id, enum gateway_port state)
{
    gateway_link_send(
        gateway, &(struct gateway_message){.type = GATEWAY_PROBED, .id = id, .detail = state}, -1);
}

void outbound_answer(const struct outbound *outbound, enum gateway_status status, int fd)
{
    struct gateway_message message = {
        .type = GATEWAY_CONNECTED, .id = outbound->id, .status = status};

    if (!outbound->is_probe)
        gateway_link_send(gateway, &message, fd);
    else if (outbound->stage != STAGE_SPARE)
        outbound_answer_probe(outbound->probe_id,
                              status == GATEWAY_OK ? GATEWAY_PORT_OPEN : GATEWAY_PORT_CLOSED);
}

void outbound_deny(struct outbound *outbound)
{
    outbound_answer(outbound, GATEWAY_DENIED, -1);
    outbound_destroy(outbound);
}

/* Even a connection that got no further than its lookup is logged: the name has left. */
void outbound_fail(struct outbound *outbound, const char *error)
{
    if (receipt_cancel(&outbound->receipt) && !outbound->logged)
        outbound_emit_connect(outbound, true);
    if (outbound->stage == STAGE_RESOLVING)
        outbound_emit_connect(outbound, false);
    if (outbound->logged)
        emit_close(outbound, error);
    outbound_answer(outbound, GATEWAY_FAILED, -1);
    outbound_destroy(outbound);
}

void outbound_report_dropped(const struct outbound *outbound, const char *cause)
{
    autofree char *subject = decide_subject(outbound->to);

    event_dropped(subject, cause);
}

void outbound_fail_with_errno(struct outbound *outbound, int cause)
{
    if (dial_is_shortage(cause))
        outbound_report_dropped(outbound, strerror(cause));
    outbound_fail(outbound, strerror(cause));
}

static void report_loss(struct destination to, uint64_t sent, const char *cause)
{
    autofree char *subject = decide_subject(to);

    event_loss(subject, sent, cause);
}

void outbound_note_loss(struct outbound *outbound)
{
    if (outbound->error)
        return;
    outbound->error = gave_up ? RUN_ENDED : inspector_fault_text(INSPECTOR_UNDELIVERED);
    outbound->lost = true;
}

void outbound_note_most_sent(struct outbound *outbound, uint64_t sent)
{
    if (sent < outbound->most_sent)
        outbound->most_sent = sent;
}

void outbound_conclude_if_closed(struct outbound *outbound)
{
    if (outbound->stage != STAGE_CLOSED || outbound->inspected.closed ||
        (outbound->tunnel && outbound->tunnel->leg.is_open))
        return;
    if (outbound->bytes_out > outbound->most_sent)
        outbound->bytes_out = outbound->most_sent;
    if (outbound->lost)
        report_loss(outbound->to, outbound->bytes_out, outbound->error);
    emit_close(outbound, outbound->error);
    outbound_destroy(outbound);
}

static void on_inspected(struct inspected *inspected, enum inspector_fault fault, uint64_t sent)
{
    struct outbound *outbound = CONTAINER_OF(inspected, struct outbound, inspected);

    inspected->closed = NULL;
    if (fault == INSPECTOR_NO_ROOM) {
        outbound->error = inspector_fault_text(fault);
        outbound->lost = false;
        outbound_report_dropped(outbound, outbound->error);
    } else if (fault != INSPECTOR_NO_FAULT) {
        outbound_note_loss(outbound);
    }
    if (fault != INSPECTOR_NO_FAULT)
        outbound_note_most_sent(outbound, sent);
    outbound_conclude_if_closed(outbound);
}

static void reset_client(const struct outbound *outbound)
{
    gateway_link_send(
        gateway, &(struct gateway_message){.type = GATEWAY_SERVER_RESET, .id = outbound->id}, -1);
}

static void on_inspected_reset(struct inspected *inspected)
{
    const struct outbound *outbound = CONTAINER_OF(inspected, struct outbound, inspected);

    if (outbound->stage == STAGE_OPEN)
        reset_client(outbound);
}

static void on_expiry(struct timer *timer)
{
    outbound_fail(CONTAINER_OF(timer, struct outbound, expiry), NULL);
}

static void keep_spare(struct outbound *outbound, int fd)
{
    outbound_answer(outbound, GATEWAY_OK, -1);
    syn_filters_note_open(outbound->to.address, outbound->to.port);
    outbound->stage = STAGE_SPARE;
    outbound->spare = fd;
    outbound->expiry.fire = on_expiry;
    loop_after(&outbound->expiry, SPARE_MS);
}

void outbound_pass_reset_on(const struct outbound *outbound)
{
    if (outbound->inspected.closed)
        inspect_requests_note_reset(outbound->inspected.id);
    else if (outbound->stage == STAGE_OPEN && !outbound->verdict.per_request)
        reset_client(outbound);
    else if (outbound->stage != STAGE_SPARE)
        proxy_link_cut(&outbound->tunnel->leg);
}

void outbound_hand_over(struct outbound *outbound, int fd)
{
    if (outbound->is_probe) {
        keep_spare(outbound, fd);
        return;
    }
    if (outbound->verdict.per_request)
        fd = inspect_adopt(outbound->to, &outbound->verdict, fd, &outbound->inspected);
    if (fd < 0) {
        outbound_fail_with_errno(outbound, errno);
        return;
    }
    outbound->inspected.closed = outbound->verdict.per_request ? on_inspected : NULL;
    outbound->inspected.reset = on_inspected_reset;
    outbound->most_sent = UINT64_MAX;
    outbound->stage = STAGE_OPEN;
    outbound_answer(outbound, GATEWAY_OK, fd);
    if (outbound->proxy_has_reset)
        outbound_pass_reset_on(outbound);
}

void outbound_give_up(void)
{
    gave_up = true;
}

void outbound_report_undialled(struct destination to)
{
    report_loss(to, 0, gave_up ? RUN_ENDED : "the server could not be reached");
}
