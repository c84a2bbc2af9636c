/* SPDX-License-Identifier: MIT */
#include "inspector/exchange.h"

#include <stdlib.h>

#include "inspector/reply_head.h"
#include "inspector/request.h"
#include "inspector/response.h"
#include "inspector/supervisor.h"

enum {
    FRAME_HEADER = 9,
    /* A frame then fills one TLS record. */
    FRAME_CONTENT = SSL3_RT_MAX_PLAIN_LENGTH - FRAME_HEADER,
    /* Of all exchanges together. Their windows alone would let a box fill several GiB. */
    ALL_WEIGHT = 1 << 30,
};

static size_t all_weight;

static void open_leg(struct exchange_leg *leg, struct exchange *exchange, struct http2_link *link,
                     struct stream *stream)
{
    *leg = (struct exchange_leg){
        .exchange = exchange, .link = link, .inflow.to = stream, .outflow.from = stream};
    stream_open_in_memory(stream);
}

struct exchange *exchange_open(struct http1 *carrier, struct http2_link *client,
                               struct http2_link *server, int32_t id)
{
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));

    exchange->http1.id = inspector_stream_id(carrier->id, (uint32_t)id);
    exchange->http1.origin = carrier->origin;
    exchange->http1.carrier = carrier;
    open_leg(&exchange->client, exchange, client, &exchange->http1.client);
    open_leg(&exchange->server, exchange, server, &exchange->http1.server);
    exchange->client.inflow.limit = HTTP_HEAD_LIMIT;
    exchange->server.inflow.limit = REPLY_HEAD_LIMIT;
    exchange->client.id = id;
    nghttp2_session_set_stream_user_data(client->session, id, &exchange->client);
    return exchange;
}

static bool is_open(const struct exchange_leg *leg)
{
    return leg->id > 0 && !leg->is_closed;
}

/* Nothing more is sent or received on the stream. */
static void detach(struct exchange_leg *leg)
{
    if (is_open(leg)) {
        nghttp2_session_set_stream_user_data(leg->link->session, leg->id, NULL);
        leg->link->streams -= leg == &leg->exchange->server;
    }
    leg->is_closed = true;
    leg->outflow.from->endpoint.broken = true;
}

static void reset(struct exchange_leg *leg, uint32_t error)
{
    if (is_open(leg))
        nghttp2_submit_rst_stream(leg->link->session, NGHTTP2_FLAG_NONE, leg->id, error);
    detach(leg);
}

void exchange_note_received(struct exchange_leg *leg, const nghttp2_frame *frame)
{
    bool is_last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

    if (frame->hd.type == NGHTTP2_HEADERS)
        http2_inflow_end_fields(&leg->inflow, is_last, leg->exchange->http1.asks_head);
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA)
        leg->inflow.is_complete |= is_last;
    leg->was_reset |= frame->hd.type == NGHTTP2_RST_STREAM;
}

void exchange_note_sent(struct exchange_leg *leg, const nghttp2_frame *frame)
{
    leg->queued_heads -= frame->hd.type == NGHTTP2_HEADERS;
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA)
        leg->has_sent_all |= (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

void exchange_note_closed(struct exchange_leg *leg, uint32_t error)
{
    /* A GOAWAY refuses streams without a reset for each. */
    leg->was_reset |= error == NGHTTP2_REFUSED_STREAM;
    leg->error = error;
    detach(leg);
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *content, size_t size,
                       uint32_t *flags, nghttp2_data_source *source, void *link)
{
    struct exchange_leg *leg = nghttp2_session_get_stream_user_data(session, id);
    autofields struct http2_fields trailers = {0};

    (void)source;
    (void)link;
    if (!leg)
        return NGHTTP2_ERR_DEFERRED;
    ssize_t count = http2_outflow_take_content(&leg->outflow, content,
                                               size < FRAME_CONTENT ? size : FRAME_CONTENT);
    if (count < 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (!http2_outflow_is_done(&leg->outflow))
        return count > 0 ? count : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    http2_outflow_take_trailers(&leg->outflow, &trailers);
    if (trailers.list.count == 0)
        return count;
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    leg->queued_heads++;
    return nghttp2_submit_trailer(session, id, trailers.list.items, trailers.list.count) == 0
               ? count
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static bool submit(struct exchange_leg *leg, const struct http2_fields *fields)
{
    static const nghttp2_data_provider provider = {.read_callback = provide};
    nghttp2_session *session = leg->link->session;
    const nghttp2_nv *list = fields->list.items;
    size_t count = fields->list.count;
    bool is_empty =
        http2_outflow_is_done(&leg->outflow) && !http2_outflow_has_trailers(&leg->outflow);

    leg->queued_heads++;
    if (!leg->outflow.has_head)
        return nghttp2_submit_headers(session, 0, leg->id, NULL, list, count, NULL) == 0;
    if (leg->id > 0)
        return nghttp2_submit_response(session, leg->id, list, count,
                                       is_empty ? NULL : &provider) == 0;
    leg->id = nghttp2_submit_request(session, NULL, list, count, is_empty ? NULL : &provider, leg);
    leg->link->streams += leg->id > 0;
    return leg->id > 0;
}

/* Gives nghttp2 the next head, or tells it of more content. Returns whether it did the first. */
static bool send_on(struct exchange_leg *leg, const struct http2_head_facts *facts)
{
    autofields struct http2_fields fields = {0};

    if (leg->is_closed || stream_is_flushed(leg->outflow.from) || stream_is_full(leg->link->stream))
        return false;
    if (leg->outflow.has_head) {
        nghttp2_session_resume_data(leg->link->session, leg->id);
        return false;
    }
    /* Heads are written whole. */
    if (http2_outflow_take_head(&leg->outflow, facts, &fields) != HTTP_COMPLETE ||
        !submit(leg, &fields))
        reset(leg, NGHTTP2_INTERNAL_ERROR);
    return true;
}

static bool takes_requests(const struct http2_link *link)
{
    return link->streams < nghttp2_session_get_remote_settings(
                               link->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static bool send_request(struct exchange *exchange)
{
    const struct http1 *http1 = &exchange->http1;
    struct exchange_leg *server = &exchange->server;
    struct http2_head_facts facts = {.is_request = true, .is_secret = http1->inserted != 0};

    /* A filter may have changed the body. */
    if (!http1->call.filter)
        facts.length = buffer_span(&exchange->client.inflow.length);
    if (http1->closing)
        reset(server, NGHTTP2_CANCEL);
    return (server->id > 0 || takes_requests(server->link)) && send_on(server, &facts);
}

static bool send_response(struct exchange *exchange)
{
    struct http2_head_facts facts = {.answers_head = exchange->http1.asks_head};

    if (exchange->http1.keeps_length)
        facts.length = buffer_span(&exchange->server.inflow.length);
    return send_on(&exchange->client, &facts);
}

/* Once all that the server sent has been passed on, the client learns how its stream ended. */
static void pass_reset(struct exchange *exchange)
{
    struct exchange_leg *client = &exchange->client;
    const struct exchange_leg *server = &exchange->server;

    if (!exchange->http1.closing || client->is_closed || client->queued_heads > 0 ||
        !stream_is_flushed(&exchange->http1.client) ||
        (http2_outflow_is_done(&client->outflow) && !client->has_sent_all))
        return;
    if (server->was_reset)
        reset(client, server->error);
    else if (client->has_sent_all)
        return; /* The rest of its upload is dropped. */
    else if (server->link->is_over && server->id == 0)
        reset(client, NGHTTP2_REFUSED_STREAM);
    else if (server->link->is_over)
        detach(client); /* Clients retry after a lost connection, and not after a reset. */
    else
        reset(client, NGHTTP2_INTERNAL_ERROR);
}

static bool receive(struct exchange_leg *leg)
{
    bool moved = http2_inflow_advance(&leg->inflow, leg->link, leg->id);

    if (leg->link->is_over)
        detach(leg);
    return moved;
}

bool exchange_holds_request(const struct exchange *exchange)
{
    return exchange->client.inflow.is_complete && !exchange->client.was_reset &&
           !exchange->http1.closing && !exchange->server.has_sent_all &&
           !exchange->server.is_closed;
}

bool exchange_holds_response(const struct exchange *exchange)
{
    return (exchange->server.inflow.is_complete || exchange->server.is_closed) &&
           !exchange->client.is_closed && !exchange->client.has_sent_all;
}

bool exchange_is_untaken(const struct exchange *exchange)
{
    return !exchange->client.is_closed && !exchange->http1.closing &&
           (exchange->server.id == 0 || exchange->server.error == NGHTTP2_REFUSED_STREAM);
}

static bool is_wanted(const struct exchange *exchange)
{
    return !exchange->client.is_closed || exchange_holds_request(exchange) ||
           http1_awaits_reply(&exchange->http1);
}

/* Past the limit, an exchange that grows is ended. Idle queues keep at most half of the limit. */
static void weigh(struct exchange *exchange)
{
    const struct http1 *http1 = &exchange->http1;
    bool sheds = all_weight > ALL_WEIGHT / 2;
    size_t weight = http2_inflow_weight(&exchange->client.inflow, sheds) +
                    http2_inflow_weight(&exchange->server.inflow, sheds) +
                    http1->call.body.capacity + http1->issuance.request.capacity +
                    http1->issuance.reply.capacity;

    all_weight += weight - exchange->weight;
    exchange->is_too_heavy =
        all_weight > ALL_WEIGHT && weight > exchange->weight && !http1->call.must_finish;
    exchange->weight = weight;
    if (!exchange->is_too_heavy)
        return;
    supervisor_send(&(struct inspector_message){
        .type = INSPECTOR_REFUSED, .id = http1->id, .fault = INSPECTOR_NO_ROOM});
    reset(&exchange->client, NGHTTP2_ENHANCE_YOUR_CALM);
}

bool exchange_advance(struct exchange *exchange)
{
    struct http1 *http1 = &exchange->http1;
    struct exchange_leg *server = &exchange->server;
    bool moved = receive(&exchange->client);

    moved |= receive(server);
    if (!is_wanted(exchange))
        return moved;
    exchange->has_begun = true;
    http1->server.ended = server->is_closed && http2_inflow_is_drained(&server->inflow);
    /* If the server speaks HTTP/2, its silence is passed on rather than explained with a 502. */
    http1->was_answered = server->link->greeted;
    moved |= request_advance(http1);
    moved |= response_advance(http1);
    moved |= send_request(exchange);
    moved |= send_response(exchange);
    pass_reset(exchange);
    weigh(exchange);
    return moved;
}

/* Waiting for the verdict keeps a flood of resets from outrunning the supervisor. */
bool exchange_is_over(const struct exchange *exchange)
{
    return exchange->is_too_heavy ||
           (!is_wanted(exchange) && exchange->http1.request != REQUEST_AWAITING_VERDICT);
}

void exchange_close(struct exchange *exchange)
{
    struct exchange_leg *legs[] = {&exchange->client, &exchange->server};

    /* A reset could make the server drop the last request of a client that has merely left. */
    if (exchange->client.link->is_over && exchange->server.has_sent_all)
        detach(&exchange->server);
    reset(&exchange->server, exchange->client.was_reset ? exchange->client.error : NGHTTP2_CANCEL);
    reset(&exchange->client, NGHTTP2_CANCEL);
    for (size_t i = 0; i < ARRAY_LEN(legs); i++) {
        http2_inflow_free(&legs[i]->inflow);
        http2_outflow_free(&legs[i]->outflow);
    }
    http1_free(&exchange->http1);
    all_weight -= exchange->weight;
    if (exchange->has_begun)
        supervisor_send(
            &(struct inspector_message){.type = INSPECTOR_CLOSED, .id = exchange->http1.id});
    free(exchange);
}
