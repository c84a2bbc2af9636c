/* SPDX-License-Identifier: MIT */
#include "formats/net/body.h"

static bool start_counted(struct body *body, const struct http_head *head)
{
    struct http_field field;
    bool seen = false;

    for (struct http_span rest = head->fields; http_next_field(&rest, &field);) {
        uint64_t length;

        if (!http_span_is(field.name, "content-length"))
            continue;
        if (!http_span_number(field.value, 10, &length) || (seen && length != body->left))
            return false;
        *body = (struct body){.state = length > 0 ? BODY_COUNTED : BODY_DONE, .left = length};
        seen = true;
    }
    return true;
}

static bool start(struct body *body, const struct http_head *head, enum body_state unframed)
{
    struct http_span value;
    size_t codings = http_find(head, "transfer-encoding", &value);

    *body = (struct body){.state = codings > 0 ? BODY_CHUNK_SIZE : unframed};
    if (codings == 0)
        return start_counted(body, head);
    return codings == 1 && http_span_is(value, "chunked") && head->minor_version == 1 &&
           http_find(head, "content-length", &value) == 0;
}

bool body_of_request(struct body *body, const struct http_head *head)
{
    return start(body, head, BODY_DONE);
}

bool body_of_response(struct body *body, const struct http_head *head, bool answers_head)
{
    *body = (struct body){.state = BODY_DONE};
    if (answers_head || head->status < 200 || head->status == 204 || head->status == 304)
        return true;
    bool is_clear = start(body, head, BODY_UNTIL_CLOSE);
    body->is_reply = true;
    return is_clear;
}

uint64_t body_content_ahead(const struct body *body)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return UINT64_MAX;
    return body->state == BODY_COUNTED || body->state == BODY_CHUNK_DATA ? body->left : 0;
}

void body_skip(struct body *body, uint64_t count)
{
    if (body->state == BODY_UNTIL_CLOSE || count == 0)
        return;
    body->left -= count;
    if (body->left == 0)
        body->state = body->state == BODY_COUNTED ? BODY_DONE : BODY_CHUNK_END;
}

/* A server that honours quotes would read on past the end of a line that leaves one open. */
static bool quotes_are_closed(struct http_span extensions)
{
    bool open = false;

    for (size_t i = 0; i < extensions.length; i++) {
        if (extensions.at[i] == '"')
            open = !open;
        else if (extensions.at[i] == '\\')
            return false;
    }
    return !open;
}

static bool read_chunk_size(struct body *body, struct http_span line)
{
    struct http_span digits = http_span_until(&line, body->is_reply ? "; \t" : ";");
    uint64_t size;

    if (!http_span_number(digits, 16, &size) || !(body->is_reply || quotes_are_closed(line)))
        return false;
    body->state = size > 0 ? BODY_CHUNK_DATA : BODY_TRAILERS;
    body->left = size > 0 ? size : HTTP_HEAD_LIMIT;
    return true;
}

static bool read_trailer(struct body *body, struct http_span line)
{
    struct http_field field;

    if (line.length == 0) {
        *body = (struct body){.state = BODY_DONE};
        return true;
    }
    if (line.length > body->left)
        return false;
    body->left -= line.length;
    if (body->is_reply)
        return true;
    /* Some servers merge trailers into the head. */
    return http_parse_field(line, &field) && !http_span_is(field.name, "host") &&
           !http_span_is(field.name, "content-length") &&
           !http_span_is(field.name, "transfer-encoding");
}

static bool read_line(struct body *body, struct http_span line)
{
    if (body->state == BODY_CHUNK_SIZE)
        return read_chunk_size(body, line);
    if (body->state == BODY_TRAILERS)
        return read_trailer(body, line);
    body->state = BODY_CHUNK_SIZE;
    return line.length == 0;
}

static enum http_result take_line(struct body *body, struct http_span *rest)
{
    size_t strict_limit = body->state == BODY_CHUNK_END ? 2 : BODY_LINE_LIMIT;
    size_t limit = body->is_reply ? HTTP_HEAD_LIMIT : strict_limit;
    struct http_span window = {rest->at, rest->length < limit ? rest->length : limit};
    struct http_span line;
    enum http_result result = HTTP_INCOMPLETE;

    if (!body->is_reply)
        result = http_take_line(&window, &line);
    else if (http_take_loose_line(&window, &line))
        result = HTTP_COMPLETE;
    if (result != HTTP_COMPLETE)
        return rest->length < limit ? result : HTTP_MALFORMED;
    if (!read_line(body, line))
        return HTTP_MALFORMED;
    *rest = (struct http_span){window.at, rest->length - (size_t)(window.at - rest->at)};
    return HTTP_COMPLETE;
}

enum http_result body_take(struct body *body, struct http_span *rest)
{
    uint64_t content = body_content_ahead(body);

    if (rest->length == 0)
        return HTTP_INCOMPLETE;
    if (content == 0)
        return take_line(body, rest);
    size_t count = content < rest->length ? (size_t)content : rest->length;
    body_skip(body, count);
    *rest = (struct http_span){rest->at + count, rest->length - count};
    return HTTP_COMPLETE;
}
