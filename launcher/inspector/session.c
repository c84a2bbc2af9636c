/* SPDX-License-Identifier: MIT */
#include "inspector/session.h"

#include <stdlib.h>

#include "base/text.h"
#include "inspector/alpn.h"
#include "inspector/http2.h"
#include "inspector/request.h"
#include "inspector/response.h"
#include "inspector/supervisor.h"
#include "inspector/tls.h"
#include "proto/gateway_proto.h"

enum {
    ROUNDS_PER_TURN = 8,
    HANDSHAKE_MS = 30000,
    /* How long an idle connection stays open after its client has been refused or has gone. */
    LINGER_MS = 10000,
    /* How many such periods to wait if the server has not yet read all of the client's bytes. */
    MAX_STALLS = 12,
    DRAIN_MS = 20,
    /* With the usual size, a download switches between us and the gateway twenty times as often. */
    CLIENT_BUFFER = 1 << 20,
};

struct inspector_session {
    struct http1 http1;
    struct http2 *http2; /* if set, it drives the streams of `http1` until that is closing */
    struct timer resume;
    struct timer handshake;
    struct timer linger;
    uint64_t sent; /* when `linger` last fired */
    unsigned stalls;
    bool client_is_gone;
    bool told_reset;
    bool lingering;
    char name[HOSTNAME_SIZE];
};

static VEC(struct inspector_session *) sessions; /* by id */

static bool holds_requests(const struct inspector_session *session)
{
    const struct http1 *http1 = &session->http1;

    if (session->http2 && http2_holds_requests(session->http2))
        return true;
    return !http1->closing &&
           (buffer_length(&http1->client.in) > 0 || endpoint_has_unread(&http1->client.endpoint));
}

static void destroy(struct inspector_session *session, enum inspector_fault fault)
{
    struct http1 *http1 = &session->http1;
    uint64_t id = http1->id;
    bool lost = !fault && holds_requests(session);

    if (session->http2)
        http2_free(session->http2);
    http1_free(http1);
    if (lost || http1->server.lost)
        fault = INSPECTOR_UNDELIVERED;
    supervisor_send(&(struct inspector_message){
        .type = INSPECTOR_CLOSED, .id = id, .fault = fault, .sent = stream_sent(&http1->server)});
    loop_cancel(&session->resume);
    loop_cancel(&session->handshake);
    loop_cancel(&session->linger);
    sessions.items[id] = NULL;
    free(session);
}

static bool awaits_reply(const struct inspector_session *session)
{
    return session->http2 ? http2_awaits_reply(session->http2)
                          : http1_awaits_reply(&session->http1);
}

static bool is_idle(const struct inspector_session *session)
{
    return session->http2 ? http2_is_idle(session->http2)
                          : session->http1.response == RESPONSE_NONE;
}

static bool advance(struct inspector_session *session)
{
    struct http1 *http1 = &session->http1;

    if (!session->http2 && !http1->closing && alpn_chose_http2(&http1->client))
        session->http2 = http2_open(http1);
    if (session->http2 && !http1->closing)
        return http2_advance(session->http2);
    bool moved = request_advance(http1);
    return response_advance(http1) || moved;
}

static bool turn(struct inspector_session *session)
{
    struct http1 *http1 = &session->http1;
    bool moved = stream_fill(&http1->client);

    moved |= stream_fill(&http1->server);
    moved |= alpn_advance(&http1->client, &http1->server);
    moved |= advance(session);
    moved |= stream_flush(&http1->server);
    moved |= stream_flush(&http1->client);
    return moved;
}

/* Whether nothing is left but to deliver what was written to the server. */
static bool only_delivery_remains(const struct inspector_session *session)
{
    const struct http1 *http1 = &session->http1;

    if (http1->closing)
        return http1->client.ended && stream_is_flushed(&http1->client);
    return session->client_is_gone && http1->client.ended && request_is_forwarded(http1) &&
           buffer_length(&http1->client.in) == 0;
}

/* An end would make a truncated download look complete. */
static void pass_reset_on(struct inspector_session *session)
{
    const struct http1 *http1 = &session->http1;

    if (session->told_reset || !http1->client.withholds_end || !stream_is_flushed(&http1->client))
        return;
    session->told_reset = true;
    supervisor_send(&(struct inspector_message){.type = INSPECTOR_RESET, .id = http1->id});
}

static void run(struct inspector_session *session)
{
    struct http1 *http1 = &session->http1;
    int rounds = 0;

    while (rounds < ROUNDS_PER_TURN && turn(session))
        rounds++;
    pass_reset_on(session);
    session->client_is_gone |= http1->client.endpoint.broken;
    bool done_with_server = http1->closing || only_delivery_remains(session);
    bool draining = done_with_server && !stream_is_drained(&http1->server);
    if (done_with_server && !draining)
        stream_close(&http1->server);
    if (only_delivery_remains(session) && !draining) {
        destroy(session, INSPECTOR_NO_FAULT);
        return;
    }
    if (rounds == ROUNDS_PER_TURN || draining || (session->http2 && supervisor_is_congested())) {
        loop_after(&session->resume, rounds == ROUNDS_PER_TURN ? 0 : DRAIN_MS);
    } else if (is_idle(session)) {
        stream_free_idle_buffers(&http1->client);
        stream_free_idle_buffers(&http1->server);
    }
    if (http1->client.established && http1->server.established)
        loop_cancel(&session->handshake);
    if (!session->lingering &&
        (session->client_is_gone || (http1->closing && stream_is_flushed(&http1->client)))) {
        session->lingering = true;
        loop_after(&session->linger, LINGER_MS);
    }
}

static void on_client(struct watch *watch, uint32_t events)
{
    struct inspector_session *session =
        CONTAINER_OF(watch, struct inspector_session, http1.client.endpoint.watch);

    endpoint_note(&session->http1.client.endpoint, events);
    /* EPOLLHUP means that both directions are shut down, or that the client has closed. */
    session->client_is_gone |= (events & EPOLLHUP) != 0;
    run(session);
}

static void on_server(struct watch *watch, uint32_t events)
{
    struct inspector_session *session =
        CONTAINER_OF(watch, struct inspector_session, http1.server.endpoint.watch);

    endpoint_note(&session->http1.server.endpoint, events);
    run(session);
}

static void on_resume(struct timer *timer)
{
    run(CONTAINER_OF(timer, struct inspector_session, resume));
}

static void on_slow_handshake(struct timer *timer)
{
    struct inspector_session *session = CONTAINER_OF(timer, struct inspector_session, handshake);

    if (session->http1.client.established || session->http1.client.paused)
        session->http1.server.ended = true;
    else
        http1_close(&session->http1, false);
    if (session->http1.client.paused)
        loop_after(timer, HANDSHAKE_MS);
    run(session);
}

static void on_linger_over(struct timer *timer)
{
    struct inspector_session *session = CONTAINER_OF(timer, struct inspector_session, linger);
    const struct http1 *http1 = &session->http1;
    uint64_t sent = stream_sent(&http1->server);

    session->stalls = sent == session->sent ? session->stalls + 1 : 0;
    session->sent = sent;
    if (session->stalls < MAX_STALLS &&
        (holds_requests(session) || awaits_reply(session) || !stream_is_drained(&http1->server)))
        loop_after(timer, LINGER_MS);
    else
        destroy(session, INSPECTOR_NO_FAULT);
}

static bool open_streams(struct http1 *http1, bool tls, struct fdpass_fds *fds)
{
    SSL *inner = tls ? tls_toward_client(&http1->origin) : NULL;
    SSL *outer = tls ? tls_toward_server(&http1->origin) : NULL;
    bool has_client = stream_open(&http1->client, take_fd(&fds->fds[0]), inner, on_client);
    bool has_server = stream_open(&http1->server, take_fd(&fds->fds[1]), outer, on_server);

    setsockopt(http1->client.endpoint.watch.fd, SOL_SOCKET, SO_SNDBUF, &(int){CLIENT_BUFFER},
               sizeof(int));
    if (inner && outer)
        alpn_join(&http1->client, &http1->server);
    return has_client && has_server && (!tls || (inner && outer));
}

void session_open(const struct inspector_message *message, struct fdpass_fds *fds)
{
    if (fds->count != 2) {
        supervisor_send(&(struct inspector_message){
            .type = INSPECTOR_CLOSED, .id = message->id, .fault = INSPECTOR_NO_ROOM});
        return;
    }
    struct inspector_session *session = xcalloc(1, sizeof(*session));
    string_copy(session->name, sizeof(session->name), message->texts[0]);
    session->http1.id = message->id;
    session->http1.origin = (struct origin){session->name, message->address, message->port};
    session->resume.fire = on_resume;
    session->handshake.fire = on_slow_handshake;
    session->linger.fire = on_linger_over;
    while (sessions.count <= message->id)
        vec_push(&sessions, NULL);
    sessions.items[message->id] = session;

    if (!open_streams(&session->http1, message->flags & INSPECTOR_TLS, fds)) {
        destroy(session, INSPECTOR_NO_ROOM);
        return;
    }
    loop_after(&session->handshake, HANDSHAKE_MS);
    run(session);
}

static struct inspector_session *find(uint64_t id)
{
    uint32_t connection = inspector_connection_of(id);

    return connection < sessions.count ? sessions.items[connection] : NULL;
}

static struct http1 *find_request(uint64_t id)
{
    struct inspector_session *session = find(id);

    if (!session || session->http1.id == id)
        return session ? &session->http1 : NULL;
    return session->http2 ? http2_find(session->http2, id) : NULL;
}

void session_apply_verdict(const struct inspector_message *verdict)
{
    struct http1 *http1 = find_request(verdict->id);

    if (http1 && http1->request == REQUEST_AWAITING_VERDICT) {
        request_apply_verdict(http1, verdict);
        run(find(verdict->id));
    }
}

void session_apply_note(const struct inspector_message *note, struct fdpass_fds *fds)
{
    struct http1 *http1 = find_request(note->id);

    if (!http1)
        return;
    http1->call.fds = fds;
    if (http1->request == REQUEST_AWAITING_NOTE)
        request_apply_outcome(http1, http1->call.filter->resume(&http1->call, note));
    else if (http1->response == RESPONSE_AWAITING_NOTE)
        response_apply_outcome(http1, http1->call.filter->resume(&http1->call, note));
    run(find(note->id));
}

void session_note_reset(uint64_t id)
{
    struct inspector_session *session = find(id);

    if (!session || session->http1.server.endpoint.watch.fd < 0)
        return;
    endpoint_note_reset(&session->http1.server.endpoint);
    run(session);
}

void session_cut(uint64_t id)
{
    struct inspector_session *session = find(id);

    if (!session || session->http1.call.must_finish)
        return;
    if (session->http2 && http2_cut(session->http2))
        run(session);
    else
        destroy(session, INSPECTOR_NO_FAULT);
}

static void look_for_progress(struct timer *timer)
{
    static uint64_t before;
    uint64_t sent = 0;

    vec_each (session, &sessions) {
        if (!*session)
            continue;
        sent += stream_sent(&(*session)->http1.server);
        /* The kernel may have room without an event; see relay_nudge(). */
        (*session)->http1.server.endpoint.writable = true;
        run(*session);
    }
    if (sent != before)
        supervisor_send(&(struct inspector_message){.type = INSPECTOR_PROGRESS});
    before = sent;
    loop_after(timer, GATEWAY_PROGRESS_MS);
}

void session_finish_all(void)
{
    static struct timer progress = {.fire = look_for_progress};

    loop_after(&progress, GATEWAY_PROGRESS_MS);
}
