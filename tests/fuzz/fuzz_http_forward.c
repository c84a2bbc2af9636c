/* SPDX-License-Identifier: MIT */
/*
 * Requests, a NUL, and a proxy's responses. The proxy gets only whole requests for the origin, and
 * the responses keep their length.
 */
#include <string.h>

#include "formats/net/http_forward.h"
#include "tests/fuzz/fuzz.h"

#define URL "http://a.example"

static void check_as_proxy(struct http_span rest)
{
    struct body body = {0};
    struct http_head head;

    while (rest.length > 0) {
        if (body.state != BODY_DONE) {
            require(body_take(&body, &rest) == HTTP_COMPLETE);
            continue;
        }
        require(http_parse_request(rest.at, rest.length, &head) == HTTP_COMPLETE);
        require(http_span_skip(&head.target, URL));
        require(head.target.length == 0 || strchr("/?", head.target.at[0]));
        require(body_of_request(&body, &head));
        rest = (struct http_span){rest.at + head.length, rest.length - head.length};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    autofree char *text = fuzz_take_string(&input, '\0');
    struct http_forward forward = {.origin = {.name = "a.example", .port = 80},
                                   .credentials = "YTpi"};
    struct http_span requests = http_span_of(text);
    struct http_span responses = {(const char *)input.at, input.left};
    autotext struct text to_proxy = {0};
    autotext struct text to_client = {0};

    for (size_t before = 0; before != requests.length + responses.length;) {
        before = requests.length + responses.length;
        if (!http_forward_requests(&forward, &requests, &to_proxy))
            break;
        http_forward_responses(&forward, &responses, &to_client, false);
    }
    http_forward_responses(&forward, &responses, &to_client, true);
    require(to_client.length == input.left);
    check_as_proxy((struct http_span){to_proxy.data, to_proxy.length});
    return 0;
}
