#include "inspector/http1.h"

#include <string.h>

void dialogue_close(struct dialogue *dialogue, bool in_order)
{
    dialogue->closing = true;
    dialogue->request = REQUEST_SENT;
    dialogue->response = RESPONSE_NONE;
    stream_shut(&dialogue->server, in_order);
    stream_flush(&dialogue->server);
    /* A client that is cut off in the middle of an upload reports that, and not the response. */
    if (!in_order || dialogue->request_body.state == BODY_DONE)
        stream_shut(&dialogue->client, in_order);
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

void dialogue_answer(struct dialogue *dialogue, unsigned status, const char *explanation)
{
    autofree char *body = xasprintf("agentjail refused this request: %s\n", explanation);
    autofree char *head = xasprintf("HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\n"
                                    "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                                    status, phrase_of(status), strlen(body));

    stream_write(&dialogue->client, http_span_of(head));
    if (!dialogue->asks_head)
        stream_write(&dialogue->client, http_span_of(body));
    dialogue_close(dialogue, true);
}

void dialogue_free(struct dialogue *dialogue)
{
    stream_close(&dialogue->client);
    stream_close(&dialogue->server);
    swap_wipe(&dialogue->undo);
    buffer_wipe(&dialogue->held);
}
