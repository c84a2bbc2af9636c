#include "inspector/http1.h"

#include <string.h>

void http1_close(struct http1 *http1, bool in_order)
{
    http1->closing = true;
    http1->request = REQUEST_SENT;
    http1->response = RESPONSE_NONE;
    stream_shut(&http1->server, in_order);
    stream_flush(&http1->server);
    /* A client that is cut off in the middle of an upload reports that, and not the response. */
    if (!in_order || http1->request_body.state == BODY_DONE)
        stream_shut(&http1->client, in_order);
}

static const char *phrase_of(unsigned status)
{
    switch (status) {
    case 400:
        return "Bad Request";
    case 414:
        return "URI Too Long";
    case 502:
        return "Bad Gateway";
    default:
        return "Forbidden";
    }
}

void http1_answer(struct http1 *http1, unsigned status, const char *explanation)
{
    autofree char *body = xasprintf("agentjail refused this request: %s\n", explanation);
    autofree char *head = xasprintf("HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\n"
                                    "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                                    status, phrase_of(status), strlen(body));

    stream_write(&http1->client, http_span_of(head));
    if (!http1->asks_head)
        stream_write(&http1->client, http_span_of(body));
    http1_close(http1, true);
}

void http1_free(struct http1 *http1)
{
    stream_close(&http1->client);
    stream_close(&http1->server);
    redact_wipe(&http1->undo);
    buffer_wipe(&http1->held);
}
