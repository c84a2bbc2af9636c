/* SPDX-License-Identifier: MIT */
#include "inspector/http1.h"

#include <string.h>

struct http1 *http1_connection(struct http1 *http1)
{
    return http1->carrier ?: http1;
}

bool http1_lacks_tls(struct http1 *http1)
{
    const struct stream *server = &http1_connection(http1)->server;

    return !server->established || (server->error && !http1->was_answered);
}

void http1_close(struct http1 *http1, bool in_order)
{
    http1->closing = true;
    http1->request = REQUEST_SENT;
    http1->response = RESPONSE_NONE;
    http1->client.withholds_end |= !in_order && stream_was_reset(&http1->server);
    stream_shut(&http1->server, in_order);
    stream_flush(&http1->server);
    /* A client that is cut off in the middle of an upload reports that, and not the response. */
    if (!in_order || http1->request_body.state == BODY_DONE)
        stream_shut(&http1->client, in_order);
}

static const char *phrase_of(unsigned status)
{
    switch (status) {
    case 403:
        return "Forbidden";
    case 400:
        return "Bad Request";
    case 414:
        return "URI Too Long";
    case 502:
        return "Bad Gateway";
    default:
        return status < 400 ? "OK" : "Error";
    }
}

/* A gRPC client shows no body, and takes its errors from fields. */
static void send_grpc_error(struct http1 *http1, unsigned status, struct http_span message)
{
    autotext struct text head = {0};

    text_add(&head, "HTTP/1.1 200 OK\r\nContent-Type: application/grpc\r\nContent-Length: 0\r\n");
    grpc_add_error(&head, status, message);
    text_add(&head, "Connection: close\r\n\r\n");
    stream_write(&http1->client, http_span_of(head.data));
    http1_close(http1, true);
}

static void send_answer(struct http1 *http1, unsigned status, const char *type,
                        struct http_span body)
{
    autofree char *head = xasprintf("HTTP/1.1 %u %s\r\nContent-Type: %s\r\n"
                                    "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                                    status, phrase_of(status), type, body.length);

    stream_write(&http1->client, http_span_of(head));
    if (!http1->asks_head)
        stream_write(&http1->client, body);
    http1_close(http1, true);
}

void http1_answer(struct http1 *http1, unsigned status, const char *explanation)
{
    autofree char *body = xasprintf("agentjail refused this request: %s\n", explanation);

    if (http1->asks_grpc)
        send_grpc_error(http1, status, (struct http_span){body, strlen(body) - 1});
    else
        send_answer(http1, status, "text/plain", http_span_of(body));
}

void http1_answer_for_filter(struct http1 *http1)
{
    const struct filter_call *call = &http1->call;

    filter_report(call);
    send_answer(http1, call->status, call->content_type ?: "application/octet-stream",
                buffer_span(&call->body));
}

enum http_result http1_gather(struct http1 *http1, struct stream *from, struct body *body)
{
    struct filter_call *call = &http1->call;
    enum http_result result = HTTP_COMPLETE;

    while (result == HTTP_COMPLETE && body->state != BODY_DONE &&
           buffer_length(&call->body) <= call->filter->limit) {
        struct http_span piece = buffer_span(&from->in);
        struct http_span rest = piece;
        bool is_content = body_content_ahead(body) > 0;

        result = body_take(body, &rest);
        piece.length -= rest.length;
        if (is_content)
            buffer_add(&call->body, piece);
        buffer_drop(&from->in, piece.length);
    }
    call->complete = body->state == BODY_DONE;
    return result;
}

bool http1_awaits_reply(const struct http1 *http1)
{
    return http1->call.filter && http1->call.filter->reply && http1->response != RESPONSE_NONE;
}

void http1_free(struct http1 *http1)
{
    stream_close(&http1->client);
    stream_close(&http1->server);
    filter_end(&http1->call);
    buffer_free(&http1->call_head);
    redact_wipe(&http1->undo);
    buffer_wipe(&http1->held);
    issuance_end(&http1->issuance);
}
