/* SPDX-License-Identifier: MIT */
#include "inspector/http2_outflow.h"

#include <stdlib.h>
#include <string.h>

#include "inspector/reply_head.h"

void http2_fields_free(struct http2_fields *fields)
{
    free(fields->list.items);
    buffer_wipe(&fields->bytes);
}

/* nghttp2 copies the field, and puts its name in lower case. */
static void add(struct http2_fields *fields, struct http_span name, struct http_span value)
{
    vec_push(&fields->list, (nghttp2_nv){(uint8_t *)name.at, (uint8_t *)value.at, name.length,
                                         value.length, NGHTTP2_NV_FLAG_NONE});
}

static void add_lines(struct http2_fields *fields, struct http_span lines, bool has_authority)
{
    struct http_field field;

    while (http_next_field(&lines, &field))
        if (!http_span_is(field.name, "connection") &&
            !http_span_is(field.name, "transfer-encoding") &&
            !(has_authority && http_span_is(field.name, "host")))
            add(fields, field.name, field.value);
}

static void add_request(struct http2_fields *fields, const struct http_head *head)
{
    struct http_span host = http_span_of("");

    http_find(head, "host", &host);
    add(fields, http_span_of(":method"), head->method);
    add(fields, http_span_of(":scheme"), http_span_of("https"));
    add(fields, http_span_of(":authority"), host);
    add(fields, http_span_of(":path"), head->target);
}

static enum http_result parse(struct buffer *bytes, bool is_request, struct http_head *head)
{
    return is_request ? http_parse_request(buffer_span(bytes).at, buffer_length(bytes), head)
                      : reply_head_parse(bytes, head);
}

enum http_result http2_outflow_take_head(struct http2_outflow *flow,
                                         const struct http2_head_facts *facts,
                                         struct http2_fields *fields)
{
    struct buffer *out = &flow->from->out;
    struct http_head head;
    enum http_result result = parse(out, facts->is_request, &head);

    if (result != HTTP_COMPLETE)
        return result;
    buffer_add(&fields->bytes, (struct http_span){buffer_span(out).at, head.length});
    explicit_bzero(out->data + out->start, head.length);
    buffer_drop(out, head.length);
    parse(&fields->bytes, facts->is_request, &head);
    if (facts->is_request ? !body_of_request(&flow->body, &head)
                          : !body_of_response(&flow->body, &head, facts->answers_head))
        return HTTP_MALFORMED;

    if (facts->is_request)
        add_request(fields, &head);
    else
        add(fields, http_span_of(":status"),
            (struct http_span){fields->bytes.data + strlen("HTTP/1.1 "), strlen("200")});
    add_lines(fields, head.fields, facts->is_request);
    if (flow->body.state == BODY_CHUNK_SIZE && facts->length.length > 0)
        add(fields, http_span_of("content-length"), facts->length);
    vec_each (field, &fields->list)
        field->flags = facts->is_secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
    flow->has_head = facts->is_request || head.status >= HTTP_FIRST_FINAL;
    /* This finds an empty body, so that the head can end the stream, as gRPC's errors must. */
    return http2_outflow_take_content(flow, NULL, 0) < 0 ? HTTP_MALFORMED : HTTP_COMPLETE;
}

ssize_t http2_outflow_take_content(struct http2_outflow *flow, uint8_t *content, size_t size)
{
    struct buffer *out = &flow->from->out;
    size_t count = 0;

    while (flow->body.state != BODY_DONE) {
        struct http_span rest = buffer_span(out);
        bool is_content = body_content_ahead(&flow->body) > 0;
        bool in_trailers = flow->body.state == BODY_TRAILERS;

        if (is_content && rest.length > size - count)
            rest.length = size - count;
        struct http_span piece = rest;
        enum http_result result = body_take(&flow->body, &rest);
        if (result != HTTP_COMPLETE)
            return result == HTTP_MALFORMED ? -1 : (ssize_t)count;
        piece.length -= rest.length;
        if (is_content && content)
            memcpy(content + count, piece.at, piece.length);
        else if (in_trailers && flow->body.state != BODY_DONE)
            buffer_add(&flow->trailers, piece);
        count += is_content ? piece.length : 0;
        buffer_drop(out, piece.length);
    }
    return (ssize_t)count;
}

bool http2_outflow_is_done(const struct http2_outflow *flow)
{
    return flow->has_head && flow->body.state == BODY_DONE;
}

bool http2_outflow_has_trailers(const struct http2_outflow *flow)
{
    return buffer_length(&flow->trailers) > 0;
}

void http2_outflow_take_trailers(struct http2_outflow *flow, struct http2_fields *fields)
{
    fields->bytes = flow->trailers;
    flow->trailers = (struct buffer){0};
    add_lines(fields, buffer_span(&fields->bytes), false);
}

void http2_outflow_free(struct http2_outflow *flow)
{
    buffer_free(&flow->trailers);
}
