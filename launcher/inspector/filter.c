/* SPDX-License-Identifier: MIT */
#include "inspector/filter.h"

#include <stdlib.h>

#include "base/text.h"
#include "inspector/supervisor.h"

enum filter_outcome filter_refuse(struct filter_call *call, unsigned status, const char *format,
                                  ...)
{
    struct text reason = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&reason, format, args);
    va_end(args);
    free(call->refusal);
    free(call->content_type);
    call->status = status;
    call->refusal = text_take(&reason);
    call->content_type = xstrdup("text/plain");
    buffer_wipe(&call->body);
    buffer_add_string(&call->body, "agentjail refused this request: ");
    buffer_add_string(&call->body, call->refusal);
    buffer_add_string(&call->body, "\n");
    return FILTER_ANSWER;
}

/* The supervisor takes only printable ASCII. */
static void send_printable(struct inspector_message *message)
{
    struct text copies[INSPECTOR_TEXTS] = {0};

    for (size_t i = 0; i < INSPECTOR_TEXTS; i++) {
        text_add(&copies[i], message->texts[i] ?: "");
        for (char *at = copies[i].data; *at; at++)
            if (*at < ' ' || *at > '~')
                *at = '?';
        message->texts[i] = copies[i].data;
    }
    supervisor_send(message);
    for (size_t i = 0; i < INSPECTOR_TEXTS; i++)
        text_free(&copies[i]);
}

void filter_tell(const struct filter_call *call, struct inspector_message note)
{
    note.type = INSPECTOR_NOTE;
    note.id = call->id;
    send_printable(&note);
}

void filter_set_must_finish(struct filter_call *call, bool on)
{
    if (call->must_finish != on)
        supervisor_outlive(on);
    call->must_finish = on;
}

enum filter_outcome filter_offer(struct filter_call *call)
{
    const struct filter *filter = call->filter;
    size_t length = buffer_length(&call->body);
    bool is_over = length > filter->limit;
    enum filter_outcome outcome = FILTER_MORE;
    struct http_span coding;
    size_t codings = http_find(&call->head, "content-encoding", &coding);

    if (codings > 1 || (codings == 1 && !http_span_is(coding, "identity")))
        return filter_refuse(call, 415, "its body must be checked, so it cannot be compressed");
    if ((call->complete && !is_over) || (filter->takes_prefix && length > 0))
        outcome = filter->request(call);
    if (outcome == FILTER_MORE && is_over)
        return filter_refuse(call, 413, "its body must be checked, and is over %zu bytes",
                             filter->limit);
    if (outcome == FILTER_MORE && call->complete)
        return filter_refuse(call, 400, "its body ends too early");
    return outcome;
}

void filter_report(const struct filter_call *call)
{
    send_printable(&(struct inspector_message){
        .type = call->refusal ? INSPECTOR_REFUSED : INSPECTOR_RESPONSE,
        .id = call->id,
        .fault = call->refusal ? INSPECTOR_FILTERED : INSPECTOR_NO_FAULT,
        .status = call->status,
        .texts = {NULL, NULL, call->refusal}});
}

void filter_end(struct filter_call *call)
{
    if (call->filter && call->filter->release)
        call->filter->release(call);
    filter_set_must_finish(call, false);
    buffer_wipe(&call->body);
    free(call->argument);
    free(call->content_type);
    free(call->refusal);
    free(call->state);
    *call = (struct filter_call){0};
}
