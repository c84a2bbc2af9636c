/* SPDX-License-Identifier: MIT */
/*
 * A body from a host without secrets passes unchanged. From a host with secrets, every byte is
 * searched for them. A secret may span chunks, so the body is chunked anew. If a placeholder and
 * its secret differ in length, a body with a Content-Length is sent in chunks too.
 */
#include "inspector/response.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/reader.h"
#include "inspector/reply_head.h"
#include "inspector/request.h"
#include "inspector/supervisor.h"
#include "inspector/vault.h"

enum {
    FRAME_MASKED = 0x80,
    FRAME_LENGTH_16 = 126,
    FRAME_LENGTH_64 = 127,
};

#define autoreplacements __attribute__((cleanup(release_list)))

static void release_list(replacements *list)
{
    free(list->items);
}

static replacements redactions_of(const struct http1 *http1)
{
    replacements list = {0};

    vault_list_redactions(http1->guarded, &list);
    vec_each (replacement, &http1->undo)
        vec_push(&list, *replacement);
    return list;
}

static void send_lines(struct http1 *http1, struct http_span lines)
{
    autoreplacements replacements list = redactions_of(http1);
    autobuffer struct buffer cleared = {0};

    redact_apply(&list, lines, REDACT_LAST, &cleared);
    stream_write(&http1->client, buffer_span(&cleared));
}

static void send_content(struct http1 *http1, struct http_span content, bool last)
{
    static struct buffer cleared;
    autoreplacements replacements list = redactions_of(http1);
    struct buffer *held = &http1->held;
    unsigned flags = (last ? REDACT_LAST : 0) | (http1->keeps_length ? REDACT_KEEP_LENGTH : 0);
    char size[sizeof("ffffffffffffffff\r\n")];

    issuance_see_reply(&http1->issuance, content, last);
    buffer_add(held, content);
    buffer_drop(held, redact_apply(&list, buffer_span(held), flags, &cleared));
    bool is_chunk = http1->adds_chunks && buffer_length(&cleared) > 0;
    if (is_chunk) {
        snprintf(size, sizeof(size), "%zx\r\n", buffer_length(&cleared));
        stream_write(&http1->client, http_span_of(size));
        buffer_add_string(&cleared, "\r\n");
    }
    stream_write(&http1->client, buffer_span(&cleared));
    buffer_drop(&cleared, buffer_length(&cleared));
}

static void report(const struct http1 *http1, unsigned status, enum inspector_fault fault)
{
    supervisor_send(&(struct inspector_message){
        .type = INSPECTOR_RESPONSE, .id = http1->id, .status = status, .fault = fault});
}

static void withhold(struct http1 *http1, enum inspector_fault fault)
{
    report(http1, 502, fault);
    http1_answer(http1, 502, inspector_fault_text(fault));
}

static bool names_coding(const struct http_head *head, const char *name)
{
    struct http_field field;

    for (struct http_span rest = head->fields; http_next_field(&rest, &field);)
        if (http_span_is(field.name, name) && field.value.length > 0 &&
            !http_span_is(field.value, "identity") && !http_span_is(field.value, "none"))
            return true;
    return false;
}

static bool is_compressed(const struct http_head *head, const struct body *body)
{
    struct http_span coding;

    if (head->status == HTTP_SWITCHING)
        return http_find(head, "sec-websocket-extensions", &coding) > 0;
    return body->state != BODY_DONE &&
           (names_coding(head, "content-encoding") || names_coding(head, "grpc-encoding"));
}

static void send_head(struct http1 *http1, struct http_head *head)
{
    autoreplacements replacements list = redactions_of(http1);
    autobuffer struct buffer copy = {0};
    enum body_state state = http1->response_body.state;
    bool reframes = state == BODY_COUNTED && http1->takes_chunks && head->minor_version == 1 &&
                    redact_resizes(&list);

    http1->adds_chunks = reframes || state == BODY_CHUNK_SIZE;
    http1->is_grpc = grpc_is_named(head);
    http1->grpc = (struct grpc_place){0};
    /* gRPC's messages state their lengths, and so may a response of HTTP/2 that is chunked here. */
    http1->keeps_length =
        !http1->adds_chunks || http1->is_grpc || (http1->carrier && !redact_resizes(&list));
    buffer_add(&copy, (struct http_span){buffer_span(&http1->server.in).at, head->length});
    buffer_drop(&http1->server.in, head->length);
    if (reframes) {
        reply_head_parse(&copy, head);
        copy.end = http_remove(copy.data, copy.end, head, "content-length") - 2;
        buffer_add_string(&copy, "Transfer-Encoding: chunked\r\n\r\n");
    }
    send_lines(http1, buffer_span(&copy));
}

static void begin_gathering(struct http1 *http1, const struct http_head *head)
{
    struct http_span type;

    if (head->status >= HTTP_FIRST_FINAL) {
        http1->response = RESPONSE_GATHERING;
        http1->call.status = head->status;
        if (http_find(head, "content-type", &type))
            http1->call.content_type = xstrndup(type.at, type.length);
    }
    buffer_drop(&http1->server.in, head->length);
}

void response_apply_outcome(struct http1 *http1, enum filter_outcome outcome)
{
    autoreplacements replacements list = redactions_of(http1);
    struct buffer cleared = {0};

    http1->response = RESPONSE_AWAITING_NOTE;
    if (outcome == FILTER_WAIT)
        return;
    redact_apply(&list, buffer_span(&http1->call.body), REDACT_LAST, &cleared);
    buffer_wipe(&http1->call.body);
    http1->call.body = cleared;
    http1_answer_for_filter(http1);
}

static bool gather_reply(struct http1 *http1)
{
    struct filter_call *call = &http1->call;
    enum http_result result = http1_gather(http1, &http1->server, &http1->response_body);

    if (result == HTTP_INCOMPLETE && !http1->server.ended)
        return false;
    call->complete |= http1->response_body.state == BODY_UNTIL_CLOSE;
    if (!call->complete || buffer_length(&call->body) > call->filter->limit)
        withhold(http1, INSPECTOR_BAD_RESPONSE);
    else
        response_apply_outcome(http1, call->filter->reply(call));
    return true;
}

static void accept_head(struct http1 *http1, struct http_head *head)
{
    if (head->status == HTTP_SWITCHING) {
        http1->request = REQUEST_RAW;
        http1->response = RESPONSE_FRAMES;
    } else if (head->status >= HTTP_FIRST_FINAL) {
        http1->response = RESPONSE_BODY;
    }
    if (http1->response != RESPONSE_HEAD) {
        http1->was_answered = true;
        report(http1, head->status, INSPECTOR_NO_FAULT);
        if (http1->guarded)
            issuance_see_head(&http1->issuance, head, http1->request_body.state == BODY_DONE);
    }
    send_head(http1, head);
}

static bool take_head(struct http1 *http1)
{
    bool is_silent = buffer_length(&http1->server.in) == 0;
    struct body *body = &http1->response_body;
    struct http_head head;
    enum http_result result = reply_head_parse(&http1->server.in, &head);

    http1->server.in_limit = result == HTTP_INCOMPLETE ? REPLY_HEAD_LIMIT : 0;
    if (result == HTTP_INCOMPLETE && !http1->server.ended)
        return false;
    /* Clients retry a request by themselves when a keep-alive connection closes under it. */
    if (is_silent && http1->was_answered)
        http1_close(http1, false);
    else if (is_silent && http1_lacks_tls(http1))
        request_refuse_for_tls(http1, NULL, NULL);
    else if (is_silent)
        withhold(http1, INSPECTOR_NO_RESPONSE);
    else if (result != HTTP_COMPLETE || !body_of_response(body, &head, http1->asks_head) ||
             (head.status == HTTP_SWITCHING &&
              !(http1->asks_websocket && http_names_websocket(&head))))
        withhold(http1, INSPECTOR_BAD_RESPONSE);
    else if ((http1_connection(http1)->carried_value || http1_awaits_reply(http1)) &&
             is_compressed(&head, body))
        withhold(http1, INSPECTOR_COMPRESSED);
    else if (http1_awaits_reply(http1))
        begin_gathering(http1, &head);
    else
        accept_head(http1, &head);
    return true;
}

/* `before` is the body's state before `piece` was taken. */
static void send_guarded(struct http1 *http1, struct http_span piece, enum body_state before)
{
    enum body_state after = http1->response_body.state;

    if (before == BODY_TRAILERS) {
        send_lines(http1, piece);
    } else if (after == BODY_TRAILERS) {
        send_content(http1, http_span_of(""), true);
        stream_write(&http1->client, http_span_of("0\r\n"));
    } else if (before != BODY_CHUNK_SIZE && before != BODY_CHUNK_END) {
        /* A client may wait for the end of a message before it lets the server say more. */
        bool ends_message = http1->is_grpc && grpc_advance(&http1->grpc, piece);

        send_content(http1, piece, after == BODY_DONE || ends_message);
        if (after == BODY_DONE && http1->adds_chunks)
            stream_write(&http1->client, http_span_of("0\r\n\r\n"));
    }
}

static void end_with_server(struct http1 *http1, bool complete)
{
    if (complete && http1->guarded)
        send_content(http1, http_span_of(""), true);
    http1_close(http1, complete && !http1->server.truncated);
}

static bool pass_piece(struct http1 *http1)
{
    struct body *body = &http1->response_body;
    struct http_span rest = buffer_span(&http1->server.in);
    struct http_span piece = rest;
    enum body_state before = body->state;
    enum http_result result = body_take(body, &rest);

    if (result == HTTP_INCOMPLETE && !http1->server.ended)
        return false;
    if (result != HTTP_COMPLETE) {
        end_with_server(http1, before == BODY_UNTIL_CLOSE);
        return true;
    }
    piece.length -= rest.length;
    if (http1->guarded)
        send_guarded(http1, piece, before);
    else
        stream_write(&http1->client, piece);
    buffer_drop(&http1->server.in, piece.length);
    return true;
}

/* A frame's payload is passed as a counted body, so nothing of a whole frame is ever held back. */
static bool take_frame_header(struct http1 *http1)
{
    struct http_span bytes = buffer_span(&http1->server.in);
    struct reader header = reader_over(bytes.at, bytes.length);
    uint32_t first = reader_number(&header, 2);
    uint64_t length = first & (FRAME_MASKED - 1);

    if (length == FRAME_LENGTH_16) {
        length = reader_number(&header, 2);
    } else if (length == FRAME_LENGTH_64) {
        length = (uint64_t)reader_number(&header, 4) << 32;
        length |= reader_number(&header, 4);
    }
    reader_take(&header, first & FRAME_MASKED ? 4 : 0);
    if (header.failed) {
        if (http1->server.ended)
            end_with_server(http1, bytes.length == 0);
        return http1->closing;
    }
    bytes.length -= header.left;
    stream_write(&http1->client, bytes);
    buffer_drop(&http1->server.in, bytes.length);
    http1->response_body =
        (struct body){.state = length > 0 ? BODY_COUNTED : BODY_DONE, .left = length};
    return true;
}

/*
 * If a server closes while it is idle, or sends anything between requests, the connection is
 * closed. What it sends before the first may be the greeting of HTTP/2.
 */
static bool follow_idle_server(struct http1 *http1)
{
    const struct stream *server = &http1->server;

    if (http1->closing || http1_lacks_tls(http1) || http1->request == REQUEST_AWAITING_VERDICT ||
        http1->request == REQUEST_GATHERING || http1->request == REQUEST_AWAITING_NOTE ||
        (!server->ended && (buffer_length(&server->in) == 0 || !http1->was_answered)))
        return false;
    http1_close(http1, true);
    return true;
}

static bool step(struct http1 *http1)
{
    struct body *body = &http1->response_body;

    if (http1->response == RESPONSE_NONE)
        return follow_idle_server(http1);
    if (http1->response == RESPONSE_GATHERING)
        return gather_reply(http1);
    if (http1->response == RESPONSE_AWAITING_NOTE ||
        (stream_is_full(&http1->client) && !http1_awaits_reply(http1)))
        return false;
    if (http1->response == RESPONSE_HEAD)
        return take_head(http1);
    if (body->state != BODY_DONE)
        return pass_piece(http1);
    if (http1->response == RESPONSE_BODY) {
        http1->response = RESPONSE_NONE;
        buffer_wipe(&http1->held);
    } else if (http1->guarded) {
        return take_frame_header(http1);
    } else {
        body->state = BODY_UNTIL_CLOSE;
    }
    return true;
}

bool response_advance(struct http1 *http1)
{
    bool moved = false;

    while (step(http1))
        moved = true;
    return moved;
}
