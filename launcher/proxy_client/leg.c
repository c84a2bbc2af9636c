/* SPDX-License-Identifier: MIT */
#include "proxy_client/leg.h"

#include <stdlib.h>

#include "formats/net/http_forward.h"
#include "inspector/stream.h"
#include "inspector/tls.h"
#include "proto/gateway_proto.h"

#define ALPN_HTTP1 "\x08http/1.1"
#define REFUSAL \
    "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n" \
    "agentjail refused this request: your proxy gives no tunnel to this port, so only plain, " \
    "unambiguous HTTP/1 for the host that was dialled can pass.\n"

enum {
    ROUNDS_PER_TURN = 8,
    DRAIN_MS = 20,
    FIRST_REQUEST_MS = 5000,
};

struct leg {
    struct proxy_client_message order; /* the OPEN */
    struct stream client;
    struct stream proxy;
    struct http_forward forward;
    struct timer resume;
    struct timer first_request;
    bool ready;
    bool client_is_gone;
    bool refused;    /* a request was; the client's further bytes are dropped */
    bool told_reset; /* the client's socket stays open until it goes, or the leg is cut */
};

static VEC(struct leg *) legs; /* by id */
static void (*tell)(const struct proxy_client_message *message);

void leg_init(void (*send)(const struct proxy_client_message *message))
{
    tell = send;
}

static bool rewrites(const struct leg *leg)
{
    return leg->order.flags & PROXY_CLIENT_REQUESTS;
}

static bool holds_client_bytes(const struct leg *leg)
{
    return !leg->refused &&
           (buffer_length(&leg->client.in) > 0 || endpoint_has_unread(&leg->client.endpoint));
}

static void destroy(struct leg *leg, bool lost, const char *failure)
{
    struct proxy_client_message message = {.type = PROXY_CLIENT_CLOSED, .id = leg->order.id};

    string_copy(message.text, sizeof(message.text), failure);
    stream_close(&leg->client);
    stream_close(&leg->proxy);
    message.sent = stream_sent(&leg->proxy);
    if (leg->ready && (lost || leg->proxy.lost))
        message.flags |= PROXY_CLIENT_LOST;
    if (rewrites(leg) && !leg->forward.has_begun)
        message.flags |= PROXY_CLIENT_NO_REQUEST;
    tell(&message);
    loop_cancel(&leg->resume);
    loop_cancel(&leg->first_request);
    legs.items[message.id] = NULL;
    free(leg);
}

static bool copy(struct stream *from, struct stream *to)
{
    size_t length = stream_is_full(to) ? 0 : buffer_length(&from->in);

    if (length > 0) {
        stream_write(to, buffer_span(&from->in));
        buffer_drop(&from->in, length);
    }
    return length > 0;
}

/* `rest` is what was left of the input when `output` had been made of it. */
static bool pass_on(struct stream *from, struct http_span rest, struct stream *to,
                    const struct text *output)
{
    size_t used = buffer_length(&from->in) - rest.length;

    if (output->length > 0)
        stream_write(to, (struct http_span){output->data, output->length});
    buffer_drop(&from->in, used);
    return used > 0;
}

static bool forward_requests(struct leg *leg)
{
    autotext struct text output = {0};
    struct http_span rest = buffer_span(&leg->client.in);

    if (stream_is_full(&leg->proxy))
        return false;
    leg->refused = leg->refused || !http_forward_requests(&leg->forward, &rest, &output);
    /* What is left at the end is a piece of a head or of a chunk's line. */
    if (leg->refused ||
        (leg->client.ended && (!leg->forward.awaiting || http_forward_is_in_body(&leg->forward))))
        rest.length = 0;
    return pass_on(&leg->client, rest, &leg->proxy, &output);
}

static bool forward_responses(struct leg *leg)
{
    autotext struct text output = {0};
    struct http_span rest = buffer_span(&leg->proxy.in);
    bool needed_login = leg->forward.needs_login;

    if (stream_is_full(&leg->client))
        return false;
    http_forward_responses(&leg->forward, &rest, &output, leg->proxy.ended);
    if (leg->forward.needs_login && !needed_login)
        tell(&(struct proxy_client_message){.type = PROXY_CLIENT_NEEDS_LOGIN, .id = leg->order.id});
    return pass_on(&leg->proxy, rest, &leg->client, &output);
}

static bool client_is_done(const struct leg *leg)
{
    return leg->refused || (leg->client.ended && buffer_length(&leg->client.in) == 0);
}

static bool proxy_is_done(const struct leg *leg)
{
    return leg->proxy.ended && buffer_length(&leg->proxy.in) == 0;
}

static void pass_ends_on(struct leg *leg)
{
    const struct http_forward *forward = &leg->forward;

    /* A proxy takes the end of its input for a client that no longer wants the response. */
    if (client_is_done(leg) && (!forward->awaiting || http_forward_is_in_body(forward)))
        stream_shut(&leg->proxy, true);
    if (leg->refused && !forward->awaiting) {
        if (forward->has_begun || !(leg->order.flags & PROXY_CLIENT_GUESSED))
            stream_write(&leg->client, http_span_of(REFUSAL));
        stream_shut(&leg->client, true);
    }
    if (!proxy_is_done(leg))
        return;
    if (!stream_was_reset(&leg->proxy)) {
        stream_shut(&leg->client, true);
    } else if (!leg->told_reset && stream_is_flushed(&leg->client)) {
        /* An end would make a truncated download look complete. */
        leg->told_reset = true;
        tell(&(struct proxy_client_message){.type = PROXY_CLIENT_RESET, .id = leg->order.id});
    }
}

static bool turn(struct leg *leg)
{
    bool moved = stream_fill(&leg->client);

    moved |= stream_fill(&leg->proxy);
    if (leg->ready) {
        moved |= rewrites(leg) ? forward_responses(leg) : copy(&leg->proxy, &leg->client);
        moved |= rewrites(leg) ? forward_requests(leg) : copy(&leg->client, &leg->proxy);
        pass_ends_on(leg);
    } else if (leg->proxy.established) {
        moved = leg->ready = true;
        tell(&(struct proxy_client_message){.type = PROXY_CLIENT_READY, .id = leg->order.id});
    }
    moved |= stream_flush(&leg->proxy);
    moved |= stream_flush(&leg->client);
    return moved;
}

static void fail_handshake(struct leg *leg)
{
    const char *detail = NULL;
    bool unverified =
        tls_server_fault(leg->proxy.tls, leg->proxy.error, &detail) == INSPECTOR_UNVERIFIED;
    autofree char *failure = xasprintf(
        "%s: %s", unverified ? "its certificate was not verified" : "the TLS handshake failed",
        detail ? detail : "no reason was given");

    destroy(leg, false, failure);
}

/* Whether nothing is left but to deliver what was written to the proxy. */
static bool only_delivery_remains(const struct leg *leg)
{
    if (leg->client_is_gone && client_is_done(leg))
        return true;
    if (leg->told_reset && !leg->client_is_gone)
        return false;
    /* After a proxy's end in a tunnel, the client may still have bytes for it. */
    return proxy_is_done(leg) && stream_is_flushed(&leg->client) &&
           (client_is_done(leg) || rewrites(leg) || leg->proxy.endpoint.broken);
}

static void run(struct leg *leg)
{
    int rounds = 0;

    while (rounds < ROUNDS_PER_TURN && turn(leg))
        rounds++;
    leg->client_is_gone |= leg->client.endpoint.broken;
    if (rounds == ROUNDS_PER_TURN) {
        loop_after(&leg->resume, 0);
    } else if (!leg->ready && leg->proxy.ended) {
        fail_handshake(leg);
    } else if (!only_delivery_remains(leg)) {
        stream_free_idle_buffers(&leg->client);
        stream_free_idle_buffers(&leg->proxy);
    } else if (stream_is_drained(&leg->proxy)) {
        /* A client that is still there learns of the end by itself. */
        destroy(leg, leg->client_is_gone && rewrites(leg) && holds_client_bytes(leg), "");
    } else {
        loop_after(&leg->resume, DRAIN_MS);
    }
}

static void on_client(struct watch *watch, uint32_t events)
{
    struct leg *leg = CONTAINER_OF(watch, struct leg, client.endpoint.watch);

    endpoint_note(&leg->client.endpoint, events);
    leg->client_is_gone |= (events & EPOLLHUP) != 0;
    run(leg);
}

static void on_proxy(struct watch *watch, uint32_t events)
{
    struct leg *leg = CONTAINER_OF(watch, struct leg, proxy.endpoint.watch);

    endpoint_note(&leg->proxy.endpoint, events);
    run(leg);
}

static void on_resume(struct timer *timer)
{
    run(CONTAINER_OF(timer, struct leg, resume));
}

static void on_first_request_due(struct timer *timer)
{
    struct leg *leg = CONTAINER_OF(timer, struct leg, first_request);

    if (leg->ready && !leg->forward.has_begun)
        destroy(leg, false, "");
    else if (!leg->ready)
        loop_after(timer, FIRST_REQUEST_MS);
}

static struct origin origin_of(const struct proxy_client_place *place)
{
    return (struct origin){place->name, place->address, place->port};
}

static SSL *tls_toward_proxy(const struct proxy_client_place *place)
{
    struct origin origin = origin_of(place);
    SSL *tls = tls_toward_server(&origin);

    if (tls && SSL_set_alpn_protos(tls, (const uint8_t *)ALPN_HTTP1, sizeof(ALPN_HTTP1) - 1) == 0)
        return tls;
    SSL_free(tls);
    return NULL;
}

static bool open_streams(struct leg *leg, struct fdpass_fds *fds)
{
    bool needs_tls = leg->order.flags & PROXY_CLIENT_TLS;

    leg->client.endpoint.watch.fd = leg->proxy.endpoint.watch.fd = -1;
    if (fds->count != 2 || !stream_open(&leg->client, take_fd(&fds->fds[0]), NULL, on_client))
        return false;
    SSL *tls = needs_tls ? tls_toward_proxy(&leg->order.proxy) : NULL;
    return (tls || !needs_tls) && stream_open(&leg->proxy, take_fd(&fds->fds[1]), tls, on_proxy);
}

void leg_open(const struct proxy_client_message *message, struct fdpass_fds *fds)
{
    struct leg *leg = xcalloc(1, sizeof(*leg));

    leg->order = *message;
    leg->forward.origin = origin_of(&leg->order.server);
    leg->forward.credentials = leg->order.text;
    leg->resume.fire = on_resume;
    leg->first_request.fire = on_first_request_due;
    while (legs.count <= message->id)
        vec_push(&legs, NULL);
    legs.items[message->id] = leg;
    if (!open_streams(leg, fds)) {
        destroy(leg, false, "agentjail ran out of descriptors or memory");
        return;
    }
    if (message->flags & PROXY_CLIENT_GUESSED)
        loop_after(&leg->first_request, FIRST_REQUEST_MS);
    run(leg);
}

void leg_cut(uint32_t id)
{
    struct leg *leg = id < legs.count ? legs.items[id] : NULL;

    if (!leg)
        return;
    bool holds_bytes = holds_client_bytes(leg) || !stream_is_flushed(&leg->proxy);
    destroy(leg, holds_bytes && !leg->told_reset, "");
}

static void look_for_progress(struct timer *timer)
{
    static uint64_t before;
    uint64_t sent = 0;

    vec_each (leg, &legs) {
        if (!*leg)
            continue;
        sent += stream_sent(&(*leg)->proxy);
        /* The kernel may have room without an event; see relay_nudge(). */
        (*leg)->proxy.endpoint.writable = true;
        run(*leg);
    }
    if (sent != before)
        tell(&(struct proxy_client_message){.type = PROXY_CLIENT_PROGRESS});
    before = sent;
    loop_after(timer, GATEWAY_PROGRESS_MS);
}

void leg_finish_all(void)
{
    static struct timer progress = {.fire = look_for_progress};

    loop_after(&progress, GATEWAY_PROGRESS_MS);
}
