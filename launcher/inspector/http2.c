/* SPDX-License-Identifier: MIT */
#include "inspector/http2.h"

#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "inspector/exchange.h"
#include "inspector/reply_head.h"
#include "inspector/supervisor.h"

enum {
    CONCURRENT_STREAMS = 1000, /* the rest of INSPECTOR_STREAMS is for those that were reset */
    ALL_EXCHANGES = 4096,      /* of all connections */
    /* More frames than this wait to be sent only if a peer provokes them and reads none. */
    FLOODED = 4 * INSPECTOR_STREAMS,
    /* nghttp2 reckons with some bytes for each field, so this holds any head. */
    FIELDS_TO_SEND = 8 * REPLY_HEAD_LIMIT,
    PING_SIZE = 8,
};

struct http2 {
    struct http1 *carrier;
    struct http2_link client;
    struct http2_link server;
    VEC(struct exchange *) exchanges;
    bool had_request;
    bool is_leaving; /* no new request can reach the server */
    bool said_goodbye;
    bool was_cut; /* the server has reset the connection, with no GOAWAY */

    uint8_t ping[PING_SIZE]; /* the client's, while it waits for the server's answer to ours */
    bool holds_ping;
    bool was_active; /* the client has been sent part of a response since its last ping */
};

static size_t all_exchanges;

static struct exchange_leg *leg_of(nghttp2_session *session, const nghttp2_frame *frame)
{
    return nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
}

static void say_goodbye(nghttp2_session *session)
{
    nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session), NGHTTP2_NO_ERROR, NULL,
                          0);
}

/* Tells the client, once, to take further requests to a new connection. Returns whether it did. */
static bool dismiss_client(struct http2 *http2)
{
    if (http2->said_goodbye)
        return false;
    say_goodbye(http2->client.session);
    http2->is_leaving = http2->said_goodbye = true;
    return true;
}

static int on_begin_fields(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;
    int32_t id = frame->hd.stream_id;

    if (session != http2->client.session || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (http2->is_leaving)
        dismiss_client(http2);
    if (http2->is_leaving || http2->exchanges.count == INSPECTOR_STREAMS ||
        all_exchanges == ALL_EXCHANGES) {
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
        return 0;
    }
    vec_push(&http2->exchanges, exchange_open(http2->carrier, &http2->client, &http2->server, id));
    all_exchanges++;
    http2->had_request = true;
    return 0;
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *context)
{
    struct exchange_leg *leg = leg_of(session, frame);

    (void)flags;
    (void)context;
    if (leg && frame->hd.type == NGHTTP2_HEADERS)
        http2_inflow_add_field(&leg->inflow,
                               (struct http_field){{(const char *)name, name_length},
                                                   {(const char *)value, value_length}});
    return 0;
}

static int on_content(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                      size_t length, void *context)
{
    struct exchange_leg *leg = nghttp2_session_get_stream_user_data(session, id);

    (void)flags;
    (void)context;
    /* Only the streams' windows limit a sender, so that a stalled stream delays no other. */
    nghttp2_session_consume_connection(session, length);
    if (leg)
        http2_inflow_add_content(&leg->inflow, (struct http_span){(const char *)bytes, length});
    return 0;
}

/*
 * A ping on a quiet connection asks whether the server is alive, so the server has to answer one of
 * ours first. Others measure the bandwidth, and a gRPC server would count them as abuse.
 */
static void take_ping(struct http2 *http2, nghttp2_session *session, const nghttp2_ping *ping)
{
    bool from_client = session == http2->client.session;

    if (ping->hd.flags & NGHTTP2_FLAG_ACK) {
        if (!from_client && http2->holds_ping)
            nghttp2_submit_ping(http2->client.session, NGHTTP2_FLAG_ACK, http2->ping);
        http2->holds_ping &= from_client;
    } else if (from_client && !http2->was_active && !http2->holds_ping && !http2->server.is_over) {
        memcpy(http2->ping, ping->opaque_data, PING_SIZE);
        http2->holds_ping = true;
        nghttp2_submit_ping(http2->server.session, NGHTTP2_FLAG_NONE, NULL);
    } else if (nghttp2_submit_ping(session, NGHTTP2_FLAG_ACK, ping->opaque_data) != 0) {
        nghttp2_session_terminate_session(session, NGHTTP2_ENHANCE_YOUR_CALM);
    }
    http2->was_active &= !from_client;
}

/* A client that knows the server's limit can open another connection instead of waiting. */
static void take_greeting(struct http2 *http2)
{
    nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 0};

    http2->server.greeted = true;
    limit.value = nghttp2_session_get_remote_settings(http2->server.session, limit.settings_id);
    if (limit.value > 0 && limit.value < CONCURRENT_STREAMS)
        nghttp2_submit_settings(http2->client.session, NGHTTP2_FLAG_NONE, &limit, 1);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;
    struct exchange_leg *leg = leg_of(session, frame);
    bool from_server = session == http2->server.session;

    if (leg)
        exchange_note_received(leg, frame);
    else if (frame->hd.type == NGHTTP2_PING)
        take_ping(http2, session, &frame->ping);
    else if (frame->hd.type == NGHTTP2_SETTINGS && from_server && !http2->server.greeted)
        take_greeting(http2);
    else if (frame->hd.type == NGHTTP2_GOAWAY && from_server)
        http2->is_leaving = true;
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *context)
{
    struct exchange_leg *leg = leg_of(session, frame);

    (void)error;
    (void)context;
    if (leg && !leg->inflow.is_complete)
        http2_inflow_spoil(&leg->inflow);
    return 0;
}

static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;
    struct exchange_leg *leg = leg_of(session, frame);

    if (leg)
        exchange_note_sent(leg, frame);
    http2->was_active |= session == http2->client.session && frame->hd.type == NGHTTP2_DATA;
    return 0;
}

static int on_closed(nghttp2_session *session, int32_t id, uint32_t error, void *context)
{
    struct exchange_leg *leg = nghttp2_session_get_stream_user_data(session, id);

    (void)context;
    if (leg)
        exchange_note_closed(leg, error);
    return 0;
}

static void need(int result)
{
    if (result != 0)
        die("the inspector cannot start HTTP/2: %s", nghttp2_strerror(result));
}

static const nghttp2_session_callbacks *callbacks(void)
{
    static nghttp2_session_callbacks *all;

    if (all)
        return all;
    need(nghttp2_session_callbacks_new(&all));
    nghttp2_session_callbacks_set_on_begin_headers_callback(all, on_begin_fields);
    nghttp2_session_callbacks_set_on_header_callback(all, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, on_content);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(all, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(all, on_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, on_closed);
    return all;
}

static const nghttp2_option *options(void)
{
    static nghttp2_option *all;

    if (all)
        return all;
    need(nghttp2_option_new(&all));
    nghttp2_option_set_no_auto_window_update(all, 1);
    nghttp2_option_set_no_auto_ping_ack(all, 1);
    nghttp2_option_set_no_closed_streams(all, 1);
    nghttp2_option_set_max_send_header_block_length(all, FIELDS_TO_SEND);
#if NGHTTP2_VERSION_NUM >= 0x013200
    /* Clients and servers take blanks around a value, and HTTP/1.1's parser removes them. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(all, 1);
#endif
    return all;
}

/* WebSockets over HTTP/2 are not announced, so a client opens an HTTP/1.1 connection for one. */
static void greet(struct http2_link *link, nghttp2_settings_id id, uint32_t value)
{
    nghttp2_settings_entry settings[] = {
        {id, value},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_FIRST_WINDOW},
    };

    need(nghttp2_submit_settings(link->session, NGHTTP2_FLAG_NONE, settings, ARRAY_LEN(settings)));
    need(nghttp2_session_set_local_window_size(link->session, NGHTTP2_FLAG_NONE, 0,
                                               NGHTTP2_MAX_WINDOW_SIZE / 2));
}

struct http2 *http2_open(struct http1 *carrier)
{
    struct http2 *http2 = xcalloc(1, sizeof(*http2));

    http2->carrier = carrier;
    http2->client.stream = &carrier->client;
    http2->server.stream = &carrier->server;
    need(nghttp2_session_server_new2(&http2->client.session, callbacks(), http2, options()));
    need(nghttp2_session_client_new2(&http2->server.session, callbacks(), http2, options()));
    greet(&http2->client, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, CONCURRENT_STREAMS);
    greet(&http2->server, NGHTTP2_SETTINGS_ENABLE_PUSH, 0);
    return http2;
}

static bool close_exchanges(struct http2 *http2, bool (*is_done)(const struct exchange *exchange))
{
    size_t before = http2->exchanges.count;
    size_t kept = 0;

    vec_each (exchange, &http2->exchanges) {
        if (!is_done || is_done(*exchange))
            exchange_close(*exchange);
        else
            http2->exchanges.items[kept++] = *exchange;
    }
    http2->exchanges.count = kept;
    all_exchanges -= before - kept;
    return kept != before;
}

void http2_free(struct http2 *http2)
{
    close_exchanges(http2, NULL);
    nghttp2_session_del(http2->client.session);
    nghttp2_session_del(http2->server.session);
    free(http2->exchanges.items);
    free(http2);
}

static bool receive(struct http2_link *link)
{
    struct http_span bytes = buffer_span(&link->stream->in);
    bool was_over = link->is_over;

    if (!was_over && bytes.length > 0 &&
        (nghttp2_session_mem_recv(link->session, (const uint8_t *)bytes.at, bytes.length) < 0 ||
         nghttp2_session_get_outbound_queue_size(link->session) > FLOODED)) {
        nghttp2_session_terminate_session(link->session, NGHTTP2_ENHANCE_YOUR_CALM);
        link->is_over = true;
    }
    buffer_drop(&link->stream->in, bytes.length);
    link->is_over |= link->stream->ended || (!nghttp2_session_want_read(link->session) &&
                                             !nghttp2_session_want_write(link->session));
    return bytes.length > 0 || link->is_over != was_over;
}

static bool transmit(struct http2_link *link)
{
    const uint8_t *bytes;
    ssize_t count = 0;
    bool moved = false;

    while (link->stream->established && !stream_is_full(link->stream) &&
           (count = nghttp2_session_mem_send(link->session, &bytes)) > 0) {
        stream_write(link->stream, (struct http_span){(const char *)bytes, (size_t)count});
        moved = true;
    }
    link->is_over |= count < 0;
    return moved;
}

static bool any_exchange(const struct http2 *http2, bool (*is_it)(const struct exchange *exchange))
{
    vec_each (exchange, &http2->exchanges)
        if (is_it(*exchange))
            return true;
    return false;
}

static bool follow_server(struct http2 *http2)
{
    /* The client gets no GOAWAY either: after one, Node takes a reset for an orderly end. */
    if (!http2->is_leaving && http2->server.is_over && http2->server.greeted &&
        stream_was_reset(http2->server.stream))
        http2->was_cut = http2->said_goodbye = true;
    /* A server that never spoke is explained in the answer to the first request. */
    http2->is_leaving |= http2->server.is_over && (http2->server.greeted || http2->had_request);
    /* A GOAWAY would overtake the responses, and some clients read nothing after one. */
    return http2->is_leaving && !any_exchange(http2, exchange_holds_response) &&
           dismiss_client(http2);
}

static bool must_finish(const struct exchange *exchange)
{
    return exchange->http1.call.must_finish;
}

/*
 * As in a relay, a side is not read while the other takes nothing. Nor is the client read while a
 * reply must not be lost, since its pings or resets could make the server hang up.
 */
static bool reads_client(const struct http2 *http2)
{
    return (!stream_is_full(http2->server.stream) || http2->server.is_over) &&
           !supervisor_is_congested() && !any_exchange(http2, must_finish);
}

bool http2_advance(struct http2 *http2)
{
    struct http2_link *client = &http2->client;
    struct http2_link *server = &http2->server;
    bool moved = false;

    if (reads_client(http2))
        moved |= receive(client);
    if (!stream_is_full(client->stream) || client->is_over || http2_awaits_reply(http2))
        moved |= receive(server);
    /* A client may retry a refused stream only once, so it must know not to do that here. */
    if (http2->is_leaving && any_exchange(http2, exchange_is_untaken))
        moved |= dismiss_client(http2);
    vec_each (exchange, &http2->exchanges)
        moved |= exchange_advance(*exchange);
    moved |= close_exchanges(http2, exchange_is_over);
    moved |= follow_server(http2);
    moved |= transmit(server);
    moved |= transmit(client);
    if (moved || !http2_is_idle(http2) ||
        !(client->is_over || (http2->said_goodbye && !nghttp2_session_want_write(client->session))))
        return moved;
    say_goodbye(server->session);
    transmit(server);
    http1_close(http2->carrier, !http2->was_cut);
    return true;
}

struct http1 *http2_find(const struct http2 *http2, uint64_t id)
{
    vec_each (exchange, &http2->exchanges)
        if ((*exchange)->http1.id == id)
            return &(*exchange)->http1;
    return NULL;
}

static bool may_be_cut(const struct exchange *exchange)
{
    return !must_finish(exchange);
}

bool http2_cut(struct http2 *http2)
{
    close_exchanges(http2, may_be_cut);
    dismiss_client(http2);
    return !http2_is_idle(http2);
}

bool http2_is_idle(const struct http2 *http2)
{
    return http2->exchanges.count == 0;
}

bool http2_holds_requests(const struct http2 *http2)
{
    return any_exchange(http2, exchange_holds_request);
}

static bool awaits_reply(const struct exchange *exchange)
{
    return http1_awaits_reply(&exchange->http1);
}

bool http2_awaits_reply(const struct http2 *http2)
{
    return any_exchange(http2, awaits_reply);
}
