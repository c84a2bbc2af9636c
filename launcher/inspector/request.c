#include "inspector/request.h"

#include "inspector/auth_headers.h"
#include "inspector/post.h"
#include "formats/net/target.h"
#include "inspector/tls.h"

static void report(const struct dialogue *dialogue, enum parcel_fault fault, unsigned status,
                   const char *method, const char *path, const char *detail)
{
    post_send(&(struct parcel){.type = PARCEL_REFUSED,
                               .id = dialogue->id,
                               .fault = fault,
                               .status = status,
                               .texts = {method, path, detail}});
}

/* The status is one that no client retries, unless the fault is the server's. */
static void refuse(struct dialogue *dialogue, enum parcel_fault fault, const char *method,
                   const char *path, const char *detail)
{
    static const unsigned statuses[PARCEL_FAULT_END] = {
        [PARCEL_MALFORMED] = 400,  [PARCEL_NOT_HTTP1] = 400,  [PARCEL_TOO_LONG] = 414,
        [PARCEL_WRONG_HOST] = 403, [PARCEL_UNVERIFIED] = 502, [PARCEL_NO_HANDSHAKE] = 502,
    };
    bool has_detail = detail && *detail;
    autofree char *text = xasprintf("%s%s%s", parcel_fault_text(fault), has_detail ? ": " : "",
                                    has_detail ? detail : "");

    report(dialogue, fault, statuses[fault], method, path, detail);
    dialogue_answer(dialogue, statuses[fault], text);
}

static void ask(struct dialogue *dialogue, const struct http_head *head, const char *method,
                const struct target *target)
{
    struct credentials credentials = credentials_survey(head);

    dialogue->request = REQUEST_JUDGING;
    dialogue->empty_lines = 0;
    post_send(&(struct parcel){
        .type = PARCEL_REQUEST,
        .id = dialogue->id,
        .secrets = credentials.named,
        .credentials = credentials.offered,
        .flags =
            (credentials.foreign ? PARCEL_FOREIGN : 0) | (target->ambiguous ? PARCEL_AMBIGUOUS : 0),
        .texts = {method, target->path.data, target->loosened.data},
    });
}

static void examine(struct dialogue *dialogue, const struct http_head *head)
{
    const struct stream *server = &dialogue->server;
    autofree char *method = xstrndup(head->method.at, head->method.length);
    autotarget struct target target = {0};
    char claimed[HOSTNAME_SIZE];
    const char *detail;
    struct body body;

    dialogue->asks_head = string_equal(method, "HEAD");
    dialogue->takes_chunks = head->minor_version == 1;
    if (!target_parse(head, &target) || !body_of_request(&body, head) || http_is_deceptive(head)) {
        refuse(dialogue, PARCEL_MALFORMED, method, target.path.data, NULL);
        return;
    }
    dialogue->request_body = body;
    dialogue->asks_websocket = body.state == BODY_DONE && http_names_websocket(head);
    if (head->method.length > PARCEL_METHOD_LIMIT || target.path.length > PARCEL_PATH_LIMIT) {
        refuse(dialogue, PARCEL_TOO_LONG, NULL, NULL, NULL);
    } else if (!origin_matches(&dialogue->origin, head, claimed)) {
        refuse(dialogue, PARCEL_WRONG_HOST, method, target.path.data, claimed);
    } else if (!server->established) {
        enum parcel_fault fault = tls_server_fault(server->tls, server->error, &detail);
        refuse(dialogue, fault, method, target.path.data, detail);
    } else {
        ask(dialogue, head, method, &target);
        return;
    }
    buffer_drop(&dialogue->client.in, head->length);
}

static void end_early(struct dialogue *dialogue)
{
    enum parcel_fault fault = tls_client_fault(dialogue->client.error);

    if (fault != PARCEL_NO_FAULT)
        report(dialogue, fault, 0, NULL, NULL, NULL);
    dialogue_close(dialogue, !dialogue->client.cut);
}

static bool take_head(struct dialogue *dialogue)
{
    struct stream *client = &dialogue->client;
    struct http_span rest = buffer_span(&client->in);
    struct http_head head;

    if (dialogue->empty_lines < HTTP_MAX_EMPTY_LINES && http_span_skip(&rest, "\r\n")) {
        dialogue->empty_lines++;
        buffer_drop(&client->in, 2);
        return true;
    }
    dialogue->asks_head = false;
    enum http_result result = http_parse_request(rest.at, rest.length, &head);
    if (result == HTTP_MALFORMED)
        refuse(dialogue, http_span_skip(&rest, "PRI * ") ? PARCEL_NOT_HTTP1 : PARCEL_MALFORMED,
               NULL, NULL, NULL);
    else if (result == HTTP_COMPLETE && (dialogue->server.established || dialogue->server.ended))
        examine(dialogue, &head);
    else if (result == HTTP_INCOMPLETE && client->ended)
        end_early(dialogue);
    else
        return false;
    return true;
}

static bool is_withheld(const struct dialogue *dialogue, struct http_span name)
{
    /* Any other protocol, h2c above all, would carry requests unseen. */
    if (http_span_is(name, "upgrade"))
        return !dialogue->asks_websocket;
    /* A secret could not be found in what is compressed. */
    return dialogue->guarded && (http_span_is(name, "accept-encoding") ||
                                 http_span_is(name, "sec-websocket-extensions"));
}

/*
 * Many servers leave a body unread where they expect none, and would then take it for a request
 * that nobody has judged. They get no next request.
 */
static bool must_be_last(const struct dialogue *dialogue, const struct http_head *head)
{
    return dialogue->request_body.state != BODY_DONE && !http_span_is(head->method, "POST") &&
           !http_span_is(head->method, "PUT") && !http_span_is(head->method, "PATCH");
}

static void send_head(struct dialogue *dialogue, const struct http_head *head,
                      const struct parcel *verdict)
{
    autobuffer struct buffer out = {0};
    autotarget struct target target = {0};
    struct http_field field;

    target_parse(head, &target);
    bool resolves = target.had_dots && (verdict->flags & PARCEL_RULED);
    bool last = must_be_last(dialogue, head);
    buffer_add(&out, head->method);
    buffer_add_string(&out, " ");
    buffer_add(&out, resolves ? http_span_of(target.path.data) : target.raw_path);
    buffer_add(&out, target.query);
    buffer_add_string(&out, head->minor_version == 1 ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
    for (struct http_span rest = head->fields; http_next_field(&rest, &field);) {
        if (is_withheld(dialogue, field.name) || (last && http_span_is(field.name, "connection")))
            continue;
        buffer_add(&out, field.name);
        buffer_add_string(&out, ": ");
        credentials_fill(field, verdict->secrets, &out, &dialogue->undo);
        buffer_add_string(&out, "\r\n");
    }
    buffer_add_string(&out, last ? "Connection: close\r\n" : "");
    buffer_add_string(&out, dialogue->guarded ? "Accept-Encoding: identity\r\n\r\n" : "\r\n");
    stream_write(&dialogue->server, buffer_span(&out));
}

void request_judged(struct dialogue *dialogue, const struct parcel *verdict)
{
    struct http_span bytes = buffer_span(&dialogue->client.in);
    struct http_head head;

    http_parse_request(bytes.at, bytes.length, &head);
    if (verdict->status != 0) {
        dialogue_answer(dialogue, verdict->status, verdict->texts[0]);
    } else {
        dialogue->guarded = verdict->guarded;
        dialogue->carried_value |= verdict->secrets != 0;
        dialogue->request = REQUEST_BODY;
        dialogue->response = RESPONSE_HEAD;
        swap_wipe(&dialogue->undo);
        send_head(dialogue, &head, verdict);
    }
    buffer_drop(&dialogue->client.in, head.length);
}

static void abandon_body(struct dialogue *dialogue)
{
    dialogue->request_body = (struct body){.state = BODY_DONE};
    if (dialogue->response == RESPONSE_HEAD) {
        refuse(dialogue, PARCEL_MALFORMED, NULL, NULL, NULL);
        return;
    }
    report(dialogue, PARCEL_MALFORMED, 0, NULL, NULL, NULL);
    dialogue_close(dialogue, false);
}

static bool pass_body(struct dialogue *dialogue)
{
    struct body *body = &dialogue->request_body;
    struct stream *client = &dialogue->client;
    struct http_span rest = buffer_span(&client->in);
    const char *start = rest.at;

    if (body->state == BODY_DONE) {
        dialogue->request = REQUEST_SENT;
        return true;
    }
    if (stream_is_full(&dialogue->server))
        return false;
    bool in_trailers = body->state == BODY_TRAILERS;
    enum http_result result = body_take(body, &rest);
    if (result == HTTP_MALFORMED) {
        abandon_body(dialogue);
    } else if (result == HTTP_COMPLETE) {
        struct http_span piece = {start, (size_t)(rest.at - start)};

        /* A trailer could bring a credential that the head did not show. */
        if (!(dialogue->guarded && in_trailers && body->state != BODY_DONE))
            stream_write(&dialogue->server, piece);
        buffer_drop(&client->in, piece.length);
    } else if (client->ended) {
        buffer_free(&client->in);
        *body = (struct body){.state = BODY_DONE};
    }
    return result != HTTP_INCOMPLETE || client->ended;
}

static bool pass_raw(struct dialogue *dialogue)
{
    struct http_span bytes = buffer_span(&dialogue->client.in);

    if (bytes.length == 0 || stream_is_full(&dialogue->server))
        return false;
    stream_write(&dialogue->server, bytes);
    buffer_drop(&dialogue->client.in, bytes.length);
    return true;
}

static bool discard(struct dialogue *dialogue)
{
    struct body *body = &dialogue->request_body;
    struct buffer *in = &dialogue->client.in;
    struct http_span rest = buffer_span(in);
    enum http_result result = HTTP_COMPLETE;

    while (body->state != BODY_DONE && result == HTTP_COMPLETE)
        result = body_take(body, &rest);
    if (result != HTTP_INCOMPLETE || dialogue->client.ended) {
        *body = (struct body){.state = BODY_DONE};
        stream_shut(&dialogue->client, true);
        rest.length = 0;
    }
    buffer_drop(in, buffer_length(in) - rest.length);
    return false;
}

static bool step(struct dialogue *dialogue)
{
    switch (dialogue->request) {
    case REQUEST_HEAD:
        return !stream_is_full(&dialogue->client) && !stream_is_full(&dialogue->server) &&
               take_head(dialogue);
    case REQUEST_BODY:
        return pass_body(dialogue);
    case REQUEST_SENT:
        if (dialogue->closing)
            return discard(dialogue);
        if (dialogue->response == RESPONSE_NONE)
            dialogue->request = REQUEST_HEAD;
        return dialogue->request == REQUEST_HEAD;
    case REQUEST_RAW:
        return pass_raw(dialogue);
    default:
        return false;
    }
}

bool request_is_spent(const struct dialogue *dialogue)
{
    return dialogue->request == REQUEST_SENT ||
           (dialogue->request == REQUEST_RAW && buffer_length(&dialogue->client.in) == 0);
}

bool request_advance(struct dialogue *dialogue)
{
    const struct stream *client = &dialogue->client;
    size_t before = buffer_length(&client->in);
    bool moved = false;

    while (step(dialogue))
        moved = true;
    if (client->ended && buffer_length(&client->in) == 0 && request_is_spent(dialogue))
        stream_shut(&dialogue->server, !client->cut);
    return moved || buffer_length(&client->in) != before;
}
