/* SPDX-License-Identifier: MIT */
#include "formats/net/http_forward.h"

#include <ctype.h>
#include <string.h>

#include "formats/net/target.h"

enum {
    FIRST_ERROR = 400,
    NEEDS_LOGIN = 407,
    ESCAPE_GROWTH = 6, /* "&#x2b;" */
};

static const char login_header[] = "proxy-authorization";

static void add_span(struct text *output, struct http_span span)
{
    text_add_bytes(output, span.at, span.length);
}

static void add_authority(struct text *output, const struct origin *origin)
{
    if (*origin->name)
        text_add(output, origin->name);
    else if (address_is_v4(origin->address))
        text_add(output, address_format(origin->address).text);
    else
        text_printf(output, "[%s]", address_format(origin->address).text);
    if (origin->port != 80)
        text_printf(output, ":%u", origin->port);
}

/* Case counts in a method, so a proxy may know nothing of "post". */
static bool usually_has_body(struct http_span method)
{
    return (http_span_skip(&method, "POST") || http_span_skip(&method, "PUT") ||
            http_span_skip(&method, "PATCH")) &&
           method.length == 0;
}

static void write_head(const struct http_forward *forward, const struct http_head *head,
                       const struct target *target, struct text *output)
{
    struct http_field field;

    add_span(output, head->method);
    text_add(output, " http://");
    add_authority(output, &forward->origin);
    if (target->raw_path.at[0] == '/')
        add_span(output, target->raw_path);
    add_span(output, target->query);
    text_printf(output, " HTTP/1.%u\r\n", head->minor_version);
    for (struct http_span rest = head->fields; http_next_field(&rest, &field);)
        if (!http_span_is(field.name, login_header) && !http_span_is(field.name, "upgrade"))
            text_add_bytes(output, field.name.at, (size_t)(rest.at - field.name.at));
    if (*forward->credentials)
        text_printf(output, "Proxy-Authorization: Basic %s\r\n", forward->credentials);
    /* A proxy that expects no body here could take it for the next request. */
    if (http_forward_is_in_body(forward) && !usually_has_body(head->method))
        text_add(output, "Connection: close\r\n");
    text_add(output, "\r\n");
}

static enum http_result take_request_head(struct http_forward *forward, struct http_span *input,
                                          struct text *output)
{
    autotarget struct target target = {0};
    char named_host[HOSTNAME_SIZE];
    struct http_head head;
    struct body body;

    if (forward->awaiting)
        return HTTP_INCOMPLETE;
    while (forward->empty_lines < HTTP_MAX_EMPTY_LINES && http_span_skip(input, "\r\n"))
        forward->empty_lines++;
    enum http_result result = http_parse_request(input->at, input->length, &head);
    if (result != HTTP_COMPLETE)
        return result;
    if (!body_of_request(&body, &head) || http_is_deceptive(&head) ||
        !origin_matches(&forward->origin, &head, named_host) || !target_parse(&head, &target))
        return HTTP_MALFORMED;
    forward->request = body;
    forward->has_begun = forward->awaiting = true;
    forward->empty_lines = 0;
    forward->asks_head = http_span_is(head.method, "HEAD");
    forward->asks_echo = http_span_is(head.method, "TRACE");
    write_head(forward, &head, &target, output);
    *input = (struct http_span){input->at + head.length, input->length - head.length};
    return HTTP_COMPLETE;
}

static enum http_result pass_body(struct body *body, struct http_span *input, struct text *output)
{
    const char *start = input->at;
    enum http_result result = body_take(body, input);

    text_add_bytes(output, start, (size_t)(input->at - start));
    return result;
}

bool http_forward_is_in_body(const struct http_forward *forward)
{
    return forward->request.state != BODY_DONE;
}

bool http_forward_requests(struct http_forward *forward, struct http_span *input,
                           struct text *output)
{
    enum http_result result = HTTP_COMPLETE;

    while (result == HTTP_COMPLETE && input->length > 0)
        result = http_forward_is_in_body(forward) ? pass_body(&forward->request, input, output)
                                                  : take_request_head(forward, input, output);
    return result != HTTP_MALFORMED;
}

/*
 * Squid's error pages quote the request, plainly or escaped, with our header in it. What follows
 * the header's name is overwritten without being compared, so a box learns nothing from a guess.
 */
static void mask_login(struct http_forward *forward, char *bytes, size_t length)
{
    for (char *at = bytes; at < bytes + length; at++) {
        int c = tolower((unsigned char)*at);

        if (forward->to_mask > 0 && (isalnum(c) || (c && strchr("%+/=: &#;", c)))) {
            forward->to_mask--;
            *at = '*';
        } else {
            forward->to_mask = 0;
        }
        /* The search goes on under a mask, or a decoy before the header would hide its name. */
        if (!login_header[forward->matched] && (c == ':' || c == '%'))
            forward->to_mask = ESCAPE_GROWTH * (strlen(": Basic ") + strlen(forward->credentials));
        if (c && c == login_header[forward->matched])
            forward->matched++;
        else
            forward->matched = c == login_header[0];
    }
}

static enum http_result take_response_head(struct http_forward *forward, struct http_span *input,
                                           struct text *output)
{
    struct http_head head;
    enum http_result result = http_parse_response(input->at, input->length, &head);

    if (result != HTTP_COMPLETE)
        return result;
    if (!forward->awaiting || head.status == HTTP_SWITCHING ||
        !body_of_response(&forward->response, &head, forward->asks_head))
        return HTTP_MALFORMED;
    forward->awaiting = head.status < HTTP_FIRST_FINAL || forward->response.state != BODY_DONE;
    forward->needs_login |= head.status == NEEDS_LOGIN;
    forward->masking = head.status >= FIRST_ERROR || forward->asks_echo;
    forward->matched = forward->to_mask = 0;
    text_add_bytes(output, input->at, head.length);
    *input = (struct http_span){input->at + head.length, input->length - head.length};
    return HTTP_COMPLETE;
}

static enum http_result take_response_body(struct http_forward *forward, struct http_span *input,
                                           struct text *output)
{
    bool is_content = body_content_ahead(&forward->response) > 0;
    size_t start = output->length;
    enum http_result result = pass_body(&forward->response, input, output);

    if (is_content && forward->masking && *forward->credentials)
        mask_login(forward, output->data + start, output->length - start);
    forward->awaiting = forward->response.state != BODY_DONE;
    return result;
}

void http_forward_responses(struct http_forward *forward, struct http_span *input,
                            struct text *output, bool ended)
{
    while (input->length > 0) {
        enum http_result result = forward->response.state == BODY_DONE
                                      ? take_response_head(forward, input, output)
                                      : take_response_body(forward, input, output);

        if (result == HTTP_INCOMPLETE && !ended)
            return;
        /* What cannot be followed still passes, and no request comes after it. */
        if (result != HTTP_COMPLETE) {
            forward->response.state = BODY_UNTIL_CLOSE;
            forward->awaiting = forward->masking = true;
        }
    }
}
