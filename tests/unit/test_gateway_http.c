/* SPDX-License-Identifier: MIT */
/* Which bytes of a plain HTTP connection pass the gateway. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/text.h"
#include "formats/net/http_check.h"

#define HOST "Host: a.example\r\n"
#define GET "GET / HTTP/1.1\r\n"
#define POST "POST / HTTP/1.1\r\n" HOST
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define GOOD GET HOST "\r\n"
#define STRAY GET "Host: b.example\r\n\r\n"
#define WEBSOCKET GET HOST "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"

static struct http_check check;
static struct text held[2];
static struct text passed;

static void begin(void)
{
    check = (struct http_check){.origin = {.name = "a.example", .port = 80}};
    text_clear(&held[HTTP_CHECK_REQUESTS]);
    text_clear(&held[HTTP_CHECK_RESPONSES]);
}

TestSuite(http, .init = begin);

/* Offers `bytes` at most `step` at a time, and returns what passed. */
static const char *offer_by(enum http_check_side side, const char *bytes, size_t step)
{
    struct text *rest = &held[side];

    text_clear(&passed);
    do {
        size_t count = strnlen(bytes, step);

        text_add_bytes(rest, bytes, count);
        bytes += count;
        count = http_check_vet(&check, side, rest->data, &rest->length, false);
        text_add_bytes(&passed, rest->data, count);
        memmove(rest->data, rest->data + count, rest->length -= count);
    } while (*bytes);
    return passed.data;
}

static const char *request(const char *bytes)
{
    return offer_by(HTTP_CHECK_REQUESTS, bytes, 1 << 20);
}

static const char *respond(const char *bytes)
{
    return offer_by(HTTP_CHECK_RESPONSES, bytes, 1 << 20);
}

Test(http, honest_requests_pass_however_they_are_cut)
{
    static const char all[] = GOOD POST
        "Content-Length: 35\r\n\r\n" STRAY CHUNKED "23;a=\"b\"\r\n" STRAY "\r\n0\r\nSum: 1\r\n\r\n"
        "GET http://A.example:80/x HTTP/1.0\r\nhOsT:\ta.example.:80 \r\n\r\n";

    for (size_t step = 1; step < sizeof(all); step++) {
        begin();
        cr_assert_str_eq(offer_by(HTTP_CHECK_REQUESTS, all, step), all, "by %zu", step);
        cr_assert_eq(check.verdict, HTTP_CHECK_PASSING);
    }
}

Test(http, every_request_must_name_the_origin)
{
    static const char *const cases[] = {
        STRAY,
        GET "\r\n",
        GET HOST HOST "\r\n",
        GET "Host: a.example:81\r\n\r\n",
        GET "Host: a.example.b.example\r\n\r\n",
        "GET http://b.example/ HTTP/1.1\r\n" HOST "\r\n",
        "GET http://a.example@b.example/ HTTP/1.1\r\n" HOST "\r\n",
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        begin();
        cr_expect_str_eq(request(GOOD), GOOD);
        cr_expect_str_empty(request(cases[i]), "%s", cases[i]);
        cr_expect_eq(check.verdict, HTTP_CHECK_WRONG_HOST, "%s", cases[i]);
        cr_expect_str_empty(request(GOOD));
    }
}

Test(http, what_servers_could_read_differently_is_refused)
{
    static const char *const cases[] = {
        POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: 99999999999999999999\r\n\r\n",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding : chunked\r\n\r\n",
        POST "A: b\r\n c\r\n\r\n",
        POST "A: b\nHost: b.example\r\n\r\n",
        POST "Connection: close, host\r\n\r\n",
        "POST / HTTP/1.0\r\n" HOST "Transfer-Encoding: chunked\r\n\r\n",
        "CONNECT a.example:80 HTTP/1.1\r\n" HOST "\r\n",
        "head / HTTP/1.1\r\n" HOST "\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
        CHUNKED "0x1\r\n",
        CHUNKED "1\r\nab\r\n",
        CHUNKED "1;a=\"\r\n",
        CHUNKED "0\r\nHost: b.example\r\n\r\n",
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        begin();
        cr_expect_str_empty(request(cases[i]), "%s", cases[i]);
        cr_expect_eq(check.verdict, HTTP_CHECK_NOT_HTTP, "%s", cases[i]);
    }
}

Test(http, an_endless_head_is_refused)
{
    autofree char *line = xasprintf("A: %01000d\r\n", 0);

    request(GET HOST);
    for (int i = 0; i < 60; i++)
        request(line);
    cr_expect_eq(check.verdict, HTTP_CHECK_PASSING);
    for (int i = 0; i < 10; i++)
        request(line);
    cr_expect_eq(check.verdict, HTTP_CHECK_NOT_HTTP);
}

Test(http, a_refusal_is_explained_after_the_earlier_responses)
{
    request("HEAD / HTTP/1.1\r\n" HOST "\r\n" GOOD STRAY);
    cr_expect_str_eq(check.named_host, "b.example");
    respond("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Go\r\n\r\n");
    respond("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na");
    cr_expect_null(http_check_explanation(&check));
    respond("b");
    cr_expect(string_after(http_check_explanation(&check), "HTTP/1.1 403"));
}

Test(http, only_an_accepted_websocket_lifts_the_check)
{
    cr_expect_str_eq(request(WEBSOCKET STRAY), WEBSOCKET);
    respond("HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n");
    cr_expect_str_eq(request(""), STRAY);

    begin();
    cr_expect_str_eq(request(WEBSOCKET STRAY), WEBSOCKET);
    respond("HTTP/1.1 426 No\r\nContent-Length: 0\r\n\r\n");
    cr_expect_str_empty(request(""));
    cr_expect_eq(check.verdict, HTTP_CHECK_WRONG_HOST);
}

Test(http, the_server_never_hears_of_other_upgrades)
{
    cr_expect_str_eq(request(GET "Upgrade: h2c\r\n" HOST "\r\n"), GOOD);
    respond("HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n");
    cr_expect_str_empty(request(STRAY));
}

Test(http, only_content_may_pass_unread)
{
    request(CHUNKED "100000\r\nab");
    cr_assert_eq(http_check_unread_ahead(&check, HTTP_CHECK_REQUESTS), 0x100000 - 2);
    http_check_skip(&check, HTTP_CHECK_REQUESTS, 0x100000 - 2);
    cr_expect_eq(http_check_unread_ahead(&check, HTTP_CHECK_REQUESTS), 0);
    cr_expect_str_eq(request("\r\n0\r\n\r\n" STRAY), "\r\n0\r\n\r\n");
}
