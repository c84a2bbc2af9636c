/* SPDX-License-Identifier: MIT */
#include "inspector/http2_inflow.h"

#include <stdio.h>
#include <string.h>

enum {
    ROOM = 2 * HTTP_HEAD_LIMIT, /* in `to` */
    WIDEST_WINDOW = 8 << 20,
    ALL_GROWTH = 128 << 20, /* of all windows together */
    GROWTH_FACTOR = 4,
};

static size_t all_growth;

static bool has_room(const struct http2_inflow *flow)
{
    return buffer_length(&flow->to->in) < ROOM;
}

static void add_line(struct buffer *out, struct http_span name, struct http_span value)
{
    buffer_add(out, name);
    buffer_add_string(out, ": ");
    buffer_add(out, value);
    buffer_add_string(out, "\r\n");
}

void http2_inflow_spoil(struct http2_inflow *flow)
{
    static const char refused[] = "\0\r\n\r\n";

    if (!flow->is_malformed)
        buffer_add(&flow->to->in, (struct http_span){refused, sizeof(refused) - 1});
    flow->is_malformed = true;
    flow->is_chunked = false;
    buffer_wipe(&flow->backlog);
}

static bool repeats_authority(const struct http2_inflow *flow, struct http_field field)
{
    struct http_span authority = buffer_span(&flow->authority);

    return http_span_is(field.name, "host") && field.value.length == authority.length &&
           memcmp(field.value.at, authority.at, authority.length) == 0;
}

/* nghttp2 has checked the characters, and that each special field comes once and in its place. */
void http2_inflow_add_field(struct http2_inflow *flow, struct http_field field)
{
    if (buffer_length(&flow->fields) + field.name.length + field.value.length > flow->limit)
        http2_inflow_spoil(flow);
    if (flow->is_malformed || http_span_is(field.name, ":scheme") || repeats_authority(flow, field))
        return;
    if (http_span_is(field.name, ":method") || http_span_is(field.name, ":status"))
        buffer_add(&flow->start, field.value);
    else if (http_span_is(field.name, ":path"))
        buffer_add(&flow->path, field.value);
    else if (http_span_is(field.name, ":authority"))
        buffer_add(&flow->authority, field.value);
    else if (http_span_is(field.name, "content-length") && !flow->has_head)
        buffer_add(&flow->length, field.value);
    else
        add_line(&flow->fields, field.name, field.value);
}

static void write_first_lines(struct http2_inflow *flow, bool is_response)
{
    struct buffer *out = &flow->to->in;

    buffer_add_string(out, is_response ? "HTTP/1.1 " : "");
    buffer_add(out, buffer_span(&flow->start));
    buffer_add_string(out, " ");
    buffer_add(out, buffer_span(&flow->path));
    buffer_add_string(out, is_response ? "\r\n" : " HTTP/1.1\r\n");
    if (buffer_length(&flow->authority) > 0)
        add_line(out, http_span_of("host"), buffer_span(&flow->authority));
}

void http2_inflow_end_fields(struct http2_inflow *flow, bool is_last, bool answers_head)
{
    struct buffer *out = &flow->to->in;
    uint64_t status = 0;

    /* Interim responses are under no flow control. */
    if (!flow->has_head && !has_room(flow))
        http2_inflow_spoil(flow);
    if (flow->has_head || flow->is_malformed)
        return;
    bool is_response =
        buffer_length(&flow->path) == 0 && http_span_number(buffer_span(&flow->start), 10, &status);
    flow->has_head = !is_response || status >= HTTP_FIRST_FINAL;
    flow->is_chunked =
        is_response ? flow->has_head && !answers_head && status != 204 && status != 304 : !is_last;
    write_first_lines(flow, is_response);
    buffer_add(out, buffer_span(&flow->fields));
    if (flow->is_chunked)
        buffer_add_string(out, "transfer-encoding: chunked\r\n");
    else if (buffer_length(&flow->length) > 0)
        add_line(out, http_span_of("content-length"), buffer_span(&flow->length));
    buffer_add_string(out, "\r\n");
    if (!flow->is_chunked)
        buffer_free(&flow->length);
    buffer_free(&flow->start);
    buffer_free(&flow->path);
    buffer_free(&flow->authority);
    buffer_wipe(&flow->fields);
}

static void write_chunk(struct http2_inflow *flow, struct http_span content)
{
    char size[sizeof("ffffffffffffffff\r\n")];

    snprintf(size, sizeof(size), "%zx\r\n", content.length);
    buffer_add_string(&flow->to->in, size);
    buffer_add(&flow->to->in, content);
    buffer_add_string(&flow->to->in, "\r\n");
    flow->credit += content.length;
}

void http2_inflow_add_content(struct http2_inflow *flow, struct http_span content)
{
    if (!flow->is_chunked || content.length == 0)
        return;
    if (buffer_length(&flow->backlog) == 0 && has_room(flow))
        write_chunk(flow, content);
    else
        buffer_add(&flow->backlog, content);
}

/* A fixed window would be too narrow for a distant server, or too much memory for many streams. */
static void widen(struct http2_inflow *flow, const struct http2_link *link, int32_t id)
{
    size_t window = HTTP2_FIRST_WINDOW + flow->growth;
    size_t wider = window * GROWTH_FACTOR < WIDEST_WINDOW ? window * GROWTH_FACTOR : WIDEST_WINDOW;

    if (flow->passed < window / 2 || wider == window || buffer_length(&flow->backlog) > 0 ||
        all_growth + wider - window > ALL_GROWTH)
        return;
    nghttp2_session_set_local_window_size(link->session, NGHTTP2_FLAG_NONE, id, (int32_t)wider);
    all_growth += wider - window;
    flow->growth += wider - window;
    flow->passed = 0;
}

bool http2_inflow_advance(struct http2_inflow *flow, const struct http2_link *link, int32_t id)
{
    struct buffer *out = &flow->to->in;
    struct http_span content = buffer_span(&flow->backlog);
    size_t before = buffer_length(out);

    if (content.length > 0 && has_room(flow)) {
        content.length = content.length < ROOM ? content.length : ROOM;
        write_chunk(flow, content);
        buffer_drop(&flow->backlog, content.length);
    }
    if (flow->is_complete && flow->is_chunked && buffer_length(&flow->backlog) == 0) {
        buffer_add_string(out, "0\r\n");
        buffer_add(out, buffer_span(&flow->fields));
        buffer_add_string(out, "\r\n");
        flow->is_chunked = false;
    }
    if (flow->credit > 0 && !flow->is_complete) {
        nghttp2_session_consume_stream(link->session, id, flow->credit);
        flow->passed += flow->credit;
        flow->credit = 0;
        widen(flow, link, id);
    }
    return buffer_length(out) != before;
}

bool http2_inflow_is_drained(const struct http2_inflow *flow)
{
    return buffer_length(&flow->backlog) == 0;
}

size_t http2_inflow_weight(struct http2_inflow *flow, bool sheds)
{
    if (sheds)
        stream_free_idle_buffers(flow->to);
    if (sheds && http2_inflow_is_drained(flow))
        buffer_wipe(&flow->backlog);
    return flow->to->in.capacity + flow->to->out.capacity + flow->backlog.capacity +
           flow->fields.capacity;
}

void http2_inflow_free(struct http2_inflow *flow)
{
    all_growth -= flow->growth;
    buffer_free(&flow->length);
    buffer_free(&flow->start);
    buffer_free(&flow->path);
    buffer_free(&flow->authority);
    buffer_wipe(&flow->fields);
    buffer_wipe(&flow->backlog);
}
