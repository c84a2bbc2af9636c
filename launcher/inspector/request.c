/* SPDX-License-Identifier: MIT */
#include "inspector/request.h"

#include <inttypes.h>

#include "formats/net/target.h"
#include "inspector/auth_headers.h"
#include "inspector/supervisor.h"
#include "inspector/tls.h"

static void report(const struct http1 *http1, enum inspector_fault fault, unsigned status,
                   const char *method, const char *path, const char *detail)
{
    supervisor_send(&(struct inspector_message){.type = INSPECTOR_REFUSED,
                                                .id = http1->id,
                                                .fault = fault,
                                                .status = status,
                                                .texts = {method, path, detail}});
}

/* The status is one that no client retries, unless the fault is the server's. */
static void refuse(struct http1 *http1, enum inspector_fault fault, const char *method,
                   const char *path, const char *detail)
{
    static const unsigned statuses[INSPECTOR_FAULT_END] = {
        [INSPECTOR_MALFORMED] = 400,  [INSPECTOR_TOO_LONG] = 414,     [INSPECTOR_WRONG_HOST] = 403,
        [INSPECTOR_UNVERIFIED] = 502, [INSPECTOR_NO_HANDSHAKE] = 502,
    };
    bool has_detail = detail && *detail;
    autofree char *text = xasprintf("%s%s%s", inspector_fault_text(fault), has_detail ? ": " : "",
                                    has_detail ? detail : "");

    report(http1, fault, statuses[fault], method, path, detail);
    http1_answer(http1, statuses[fault], text);
}

void request_refuse_for_tls(struct http1 *http1, const char *method, const char *path)
{
    const struct stream *server = &http1_connection(http1)->server;
    const char *detail;
    enum inspector_fault fault = tls_server_fault(server->tls, server->error, &detail);

    refuse(http1, fault, method, path, detail);
}

static bool lacks_password(const struct http_head *head)
{
    autobuffer struct buffer login = {0};
    struct http_span value;

    if (http_find(head, "authorization", &value) != 1 || !http_span_skip(&value, "Basic ") ||
        !buffer_add_decoded(&login, value))
        return false;
    value = buffer_span(&login);
    http_span_until(&value, ":");
    return value.length == 1;
}

static void ask(struct http1 *http1, const struct http_head *head, const char *method,
                const struct target *target)
{
    struct auth_headers credentials = auth_headers_survey(head);

    http1->request = REQUEST_AWAITING_VERDICT;
    http1->empty_lines = 0;
    supervisor_send(&(struct inspector_message){
        .type = INSPECTOR_REQUEST,
        .id = http1->id,
        .secrets = credentials.named,
        .credentials = credentials.offered,
        .issuers = credentials.issuers,
        .flags = (credentials.foreign ? INSPECTOR_FOREIGN : 0) |
                 (credentials.foreign && lacks_password(head) ? INSPECTOR_NO_PASSWORD : 0) |
                 (target->ambiguous ? INSPECTOR_AMBIGUOUS : 0),
        .texts = {method, target->path.data, target->loosened.data},
    });
}

static void examine(struct http1 *http1, const struct http_head *head)
{
    autofree char *method = xstrndup(head->method.at, head->method.length);
    autotarget struct target target = {0};
    char named_host[HOSTNAME_SIZE];
    struct body body;

    http1->asks_head = string_equal(method, "HEAD");
    http1->asks_grpc = http1->carrier && grpc_is_named(head);
    http1->takes_chunks = head->minor_version == 1;
    if (!target_parse(head, &target) || !body_of_request(&body, head) || http_is_deceptive(head)) {
        refuse(http1, INSPECTOR_MALFORMED, method, target.path.data, NULL);
        return;
    }
    http1->request_body = body;
    http1->asks_websocket = body.state == BODY_DONE && http_names_websocket(head);
    if (head->method.length > INSPECTOR_METHOD_LIMIT || target.path.length > INSPECTOR_PATH_LIMIT) {
        refuse(http1, INSPECTOR_TOO_LONG, NULL, NULL, NULL);
    } else if (!origin_matches(&http1->origin, head, named_host)) {
        refuse(http1, INSPECTOR_WRONG_HOST, method, target.path.data, named_host);
    } else if (http1_lacks_tls(http1)) {
        request_refuse_for_tls(http1, method, target.path.data);
    } else {
        ask(http1, head, method, &target);
        return;
    }
    buffer_drop(&http1->client.in, head->length);
}

static void end_early(struct http1 *http1)
{
    enum inspector_fault fault = tls_client_fault(http1->client.error);

    if (fault != INSPECTOR_NO_FAULT)
        report(http1, fault, 0, NULL, NULL, NULL);
    http1_close(http1, !http1->client.truncated);
}

static bool take_head(struct http1 *http1)
{
    struct stream *client = &http1->client;
    struct http_span rest = buffer_span(&client->in);
    struct http_head head;

    if (http1->empty_lines < HTTP_MAX_EMPTY_LINES && http_span_skip(&rest, "\r\n")) {
        http1->empty_lines++;
        buffer_drop(&client->in, 2);
        return true;
    }
    http1->asks_head = false;
    enum http_result result = http_parse_request(rest.at, rest.length, &head);
    if (result == HTTP_MALFORMED)
        refuse(http1, INSPECTOR_MALFORMED, NULL, NULL, NULL);
    else if (result == HTTP_COMPLETE && (http1->server.established || http1->server.ended))
        examine(http1, &head);
    else if (result == HTTP_INCOMPLETE && client->ended)
        end_early(http1);
    else
        return false;
    return true;
}

/* Such a response must not be compressed. */
static bool reads_response(const struct http1 *http1)
{
    return http1->guarded || (http1->call.filter && http1->call.filter->reply);
}

static bool is_withheld(const struct http1 *http1, struct http_field field)
{
    struct http_span name = field.name;

    /* A reply in another transfer coding could not be followed. */
    if (http_span_is(name, "te"))
        return !http_span_is(field.value, "trailers");
    /* Any other protocol, h2c above all, would carry requests unseen. */
    if (http_span_is(name, "upgrade"))
        return !http1->asks_websocket;
    if (http1->call.filter &&
        (http_span_is(name, "content-length") || http_span_is(name, "expect") ||
         http_span_is(name, "transfer-encoding")))
        return true;
    return reads_response(http1) &&
           (http_span_is(name, "accept-encoding") || http_span_is(name, "grpc-accept-encoding") ||
            http_span_is(name, "sec-websocket-extensions"));
}

/*
 * Many servers do not read a body where they expect none, and would parse it as an unchecked
 * request. Such a request therefore closes the connection.
 */
static bool must_be_last(const struct http1 *http1, const struct http_head *head)
{
    return (http1->request_body.state != BODY_DONE || buffer_length(&http1->call.body) > 0) &&
           !http_span_is(head->method, "POST") && !http_span_is(head->method, "PUT") &&
           !http_span_is(head->method, "PATCH");
}

static void send_head(struct http1 *http1, const struct http_head *head, const char *framing)
{
    autobuffer struct buffer out = {0};
    autotarget struct target target = {0};
    struct http_field field;

    target_parse(head, &target);
    bool resolves = target.had_dots && http1->is_ruled;
    bool last = must_be_last(http1, head);
    buffer_add(&out, head->method);
    buffer_add_string(&out, " ");
    buffer_add(&out, resolves ? http_span_of(target.path.data) : target.raw_path);
    buffer_add(&out, target.query);
    buffer_add_string(&out, head->minor_version == 1 ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
    for (struct http_span rest = head->fields; http_next_field(&rest, &field);) {
        if (is_withheld(http1, field) || (last && http_span_is(field.name, "connection")))
            continue;
        buffer_add(&out, field.name);
        buffer_add_string(&out, ": ");
        auth_headers_fill(field, http1->inserted, &out, &http1->undo);
        buffer_add_string(&out, "\r\n");
    }
    buffer_add_string(&out, last ? "Connection: close\r\n" : "");
    buffer_add_string(&out, framing);
    if (reads_response(http1) && grpc_is_named(head))
        buffer_add_string(&out, "grpc-accept-encoding: identity\r\n");
    buffer_add_string(&out, reads_response(http1) ? "Accept-Encoding: identity\r\n\r\n" : "\r\n");
    stream_write(&http1->server, buffer_span(&out));
    http1->request = REQUEST_BODY;
    http1->response = RESPONSE_HEAD;
}

/* Frames the filter's body so that the rest of the client's can follow it unchanged. */
static void send_gathered(struct http1 *http1)
{
    enum body_state state = http1->request_body.state;
    struct http_span content = buffer_span(&http1->call.body);
    uint64_t size = content.length + body_content_ahead(&http1->request_body);
    bool is_counted = state == BODY_DONE || state == BODY_COUNTED;
    autofree char *line =
        xasprintf(is_counted ? "Content-Length: %" PRIu64 "\r\n" : "%" PRIx64 "\r\n", size);

    send_head(http1, &http1->call.head, is_counted ? line : "Transfer-Encoding: chunked\r\n");
    if (!is_counted)
        stream_write(&http1->server, http_span_of(line));
    stream_write(&http1->server, content);
    if (state == BODY_CHUNK_SIZE)
        stream_write(&http1->server, http_span_of("\r\n"));
    buffer_wipe(&http1->call.body);
}

void request_apply_outcome(struct http1 *http1, enum filter_outcome outcome)
{
    if (outcome == FILTER_PASS)
        send_gathered(http1);
    else if (outcome == FILTER_ANSWER)
        http1_answer_for_filter(http1);
    else
        http1->request = outcome == FILTER_WAIT ? REQUEST_AWAITING_NOTE : REQUEST_GATHERING;
}

static void begin_filter(struct http1 *http1, struct http_span head,
                         const struct inspector_message *verdict)
{
    struct buffer *copy = &http1->call_head;

    http1->call = (struct filter_call){.filter = filter_table[verdict->filter],
                                       .id = http1->id,
                                       .argument = xstrdup(verdict->texts[0])};
    buffer_free(copy);
    buffer_add(copy, head);
    http_parse_request(copy->data, copy->end, &http1->call.head);
    http1->asks_websocket = false; /* its messages would pass unread */
    http1->request = REQUEST_GATHERING;
    if (http1->takes_chunks && http_lists(&http1->call.head, "expect", "100-continue"))
        stream_write(&http1->client, http_span_of("HTTP/1.1 100 Continue\r\n\r\n"));
}

void request_apply_verdict(struct http1 *http1, const struct inspector_message *verdict)
{
    struct http_span bytes = buffer_span(&http1->client.in);
    struct http_head head;

    http_parse_request(bytes.at, bytes.length, &head);
    if (verdict->status != 0) {
        http1_answer(http1, verdict->status, verdict->texts[0]);
    } else {
        http1->guarded = verdict->guarded;
        http1_connection(http1)->carried_value |= verdict->secrets != 0;
        http1->inserted = verdict->secrets;
        http1->is_ruled = verdict->flags & INSPECTOR_RULED;
        redact_wipe(&http1->undo);
        filter_end(&http1->call);
        bytes.length = head.length;
        issuance_begin(&http1->issuance, &http1->origin, bytes, verdict->secrets,
                       verdict->filter ? 0 : verdict->guarded);
        if (verdict->filter)
            begin_filter(http1, bytes, verdict);
        else
            send_head(http1, &head, "");
    }
    buffer_drop(&http1->client.in, head.length);
}

static void abandon_body(struct http1 *http1)
{
    http1->request_body = (struct body){.state = BODY_DONE};
    if (http1->response == RESPONSE_HEAD || http1->request == REQUEST_GATHERING) {
        refuse(http1, INSPECTOR_MALFORMED, NULL, NULL, NULL);
        return;
    }
    report(http1, INSPECTOR_MALFORMED, 0, NULL, NULL, NULL);
    http1_close(http1, false);
}

static bool gather_body(struct http1 *http1)
{
    size_t before = buffer_length(&http1->call.body);
    enum http_result result = http1_gather(http1, &http1->client, &http1->request_body);
    bool has_news = buffer_length(&http1->call.body) > before || http1->call.complete;

    if (result == HTTP_MALFORMED || (result == HTTP_INCOMPLETE && http1->client.ended))
        abandon_body(http1);
    else if (has_news && http1->request_body.state != BODY_TRAILERS)
        request_apply_outcome(http1, filter_offer(&http1->call));
    return http1->request != REQUEST_GATHERING;
}

static bool pass_body(struct http1 *http1)
{
    struct body *body = &http1->request_body;
    struct stream *client = &http1->client;
    struct http_span rest = buffer_span(&client->in);
    const char *start = rest.at;

    if (body->state == BODY_DONE) {
        http1->request = REQUEST_SENT;
        return true;
    }
    if (stream_is_full(&http1->server))
        return false;
    bool in_trailers = body->state == BODY_TRAILERS;
    bool is_content = body_content_ahead(body) > 0;
    enum http_result result = body_take(body, &rest);
    if (result == HTTP_MALFORMED) {
        abandon_body(http1);
    } else if (result == HTTP_COMPLETE) {
        struct http_span piece = {start, (size_t)(rest.at - start)};

        if (is_content)
            issuance_see_request(&http1->issuance, piece);
        /* A trailer could bring a credential that the head did not show. */
        if (!(http1->guarded && in_trailers && body->state != BODY_DONE))
            stream_write(&http1->server, piece);
        buffer_drop(&client->in, piece.length);
    } else if (client->ended) {
        buffer_free(&client->in);
        *body = (struct body){.state = BODY_DONE};
    }
    return result != HTTP_INCOMPLETE || client->ended;
}

static bool pass_raw(struct http1 *http1)
{
    struct http_span bytes = buffer_span(&http1->client.in);

    if (bytes.length == 0 || stream_is_full(&http1->server))
        return false;
    stream_write(&http1->server, bytes);
    buffer_drop(&http1->client.in, bytes.length);
    return true;
}

static bool discard(struct http1 *http1)
{
    struct body *body = &http1->request_body;
    struct buffer *in = &http1->client.in;
    struct http_span rest = buffer_span(in);
    enum http_result result = HTTP_COMPLETE;

    while (body->state != BODY_DONE && result == HTTP_COMPLETE)
        result = body_take(body, &rest);
    if (result != HTTP_INCOMPLETE || http1->client.ended) {
        *body = (struct body){.state = BODY_DONE};
        stream_shut(&http1->client, true);
        rest.length = 0;
    }
    buffer_drop(in, buffer_length(in) - rest.length);
    return false;
}

static bool step(struct http1 *http1)
{
    switch (http1->request) {
    case REQUEST_HEAD:
        return !stream_is_full(&http1->client) && !stream_is_full(&http1->server) &&
               take_head(http1);
    case REQUEST_GATHERING:
        return gather_body(http1);
    case REQUEST_BODY:
        return pass_body(http1);
    case REQUEST_SENT:
        if (http1->closing)
            return discard(http1);
        if (http1->response == RESPONSE_NONE)
            http1->request = REQUEST_HEAD;
        return http1->request == REQUEST_HEAD;
    case REQUEST_RAW:
        return pass_raw(http1);
    default:
        return false;
    }
}

bool request_is_forwarded(const struct http1 *http1)
{
    return (http1->request == REQUEST_SENT && !http1_awaits_reply(http1)) ||
           (http1->request == REQUEST_RAW && buffer_length(&http1->client.in) == 0);
}

bool request_advance(struct http1 *http1)
{
    const struct stream *client = &http1->client;
    size_t before = buffer_length(&client->in);
    bool moved = false;

    while (step(http1))
        moved = true;
    if (client->ended && buffer_length(&client->in) == 0 && request_is_forwarded(http1))
        stream_shut(&http1->server, !client->truncated);
    return moved || buffer_length(&client->in) != before;
}
