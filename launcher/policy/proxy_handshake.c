/* SPDX-License-Identifier: MIT */
/* SOCKS5 is RFC 1928, and its login RFC 1929. */
#include "policy/proxy_handshake.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_HEAD_BYTES = 16384,

    SOCKS_VERSION = 5,
    SOCKS_LOGIN_VERSION = 1,
    SOCKS_NO_LOGIN = 0,
    SOCKS_LOGIN = 2,
    SOCKS_CONNECT = 1,
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_IPV6 = 4,
    SOCKS_FIXED_BYTES = 6, /* all of a reply but its address */
};

#define NOT_SOCKS "its reply is not SOCKS5"
#define WANTS_LOGIN "it wants USER:PASSWORD@ before its name"

#define add_bytes(text, ...) \
    text_add_bytes(text, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static enum handshake_result fail(struct handshake *handshake, const char *cause)
{
    handshake->failure = xasprintf("failed: %s", cause);
    return HANDSHAKE_FAILED;
}

static enum handshake_result refuse(struct handshake *handshake, const char *answer)
{
    struct destination to = handshake->to;

    handshake->failure = xasprintf("answered %s: it gave no tunnel to %s, port %u", answer,
                                   to.name ? to.name : address_format(to.address).text, to.port);
    return HANDSHAKE_FAILED;
}

static enum handshake_result expect(struct handshake *handshake,
                                    enum handshake_result (*read_reply)(struct handshake *))
{
    handshake->read_reply = read_reply;
    text_clear(&handshake->reply);
    return HANDSHAKE_GOES_ON;
}

const char *handshake_login_fault(const struct proxy *proxy)
{
    return proxy->user ? "it did not accept the user and password as Basic" : WANTS_LOGIN;
}

static bool is_whole(const struct text *head)
{
    const char *end = head->data + head->length;

    return head->length >= 3 && end[-1] == '\n' &&
           (end[-2] == '\n' || (end[-2] == '\r' && end[-3] == '\n'));
}

static enum handshake_result read_http(struct handshake *handshake)
{
    const struct text *head = &handshake->reply;
    const size_t at = strlen("HTTP/1.1 ");
    char status[4] = "";

    if (!is_whole(head))
        return head->length > MAX_HEAD_BYTES ? fail(handshake, "its reply has no end")
                                             : HANDSHAKE_GOES_ON;
    if (head->length <= at + 3 || !string_after(head->data, "HTTP/1.") ||
        head->data[at - 1] != ' ' || strspn(head->data + at, "0123456789") != 3 ||
        !isspace((unsigned char)head->data[at + 3]))
        return fail(handshake, "its reply is not HTTP");
    memcpy(status, head->data + at, 3);
    if (status[0] == '2')
        return HANDSHAKE_DONE;
    if (string_equal(status, "407")) {
        handshake->failure = xasprintf("answered 407: %s", handshake_login_fault(handshake->proxy));
        return HANDSHAKE_FAILED;
    }
    refuse(handshake, status);
    return strstr("400 403 405 501", status) ? HANDSHAKE_FORBIDDEN : HANDSHAKE_FAILED;
}

static void ask_http(struct handshake *handshake)
{
    struct destination to = handshake->to;
    autofree char *credentials = proxy_basic_credentials(handshake->proxy);
    char target[PROXY_ENDPOINT_SIZE];

    proxy_format_endpoint(target, to.name ? to.name : address_format(to.address).text, to.port);
    text_printf(&handshake->output, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    if (credentials)
        text_printf(&handshake->output, "Proxy-Authorization: Basic %s\r\n", credentials);
    text_add(&handshake->output, "\r\n");
    expect(handshake, read_http);
}

static void add_counted(struct text *output, const char *string)
{
    add_bytes(output, (uint8_t)strlen(string));
    text_add(output, string);
}

static enum handshake_result read_socks_tunnel(struct handshake *handshake)
{
    static const char *const answers[] = {
        "with an unknown code",     "\"general failure\"",       "\"not allowed\"",
        "\"network unreachable\"",  "\"host unreachable\"",      "\"connection refused\"",
        "\"time to live expired\"", "\"command not supported\"", "\"address not supported\"",
    };
    const uint8_t *reply = (const uint8_t *)handshake->reply.data;
    size_t length = handshake->reply.length;
    size_t address_size;

    if (reply[0] != SOCKS_VERSION)
        return fail(handshake, NOT_SOCKS);
    if (length == 2 && reply[1] != 0)
        return refuse(handshake, answers[reply[1] < ARRAY_LEN(answers) ? reply[1] : 0]);
    if (length < SOCKS_FIXED_BYTES)
        return HANDSHAKE_GOES_ON;
    if (reply[3] == SOCKS_NAME)
        address_size = 1U + reply[4];
    else if (reply[3] == SOCKS_IPV4 || reply[3] == SOCKS_IPV6)
        address_size = reply[3] == SOCKS_IPV4 ? 4 : 16;
    else
        return fail(handshake, NOT_SOCKS);
    return length < SOCKS_FIXED_BYTES + address_size ? HANDSHAKE_GOES_ON : HANDSHAKE_DONE;
}

static enum handshake_result ask_socks_tunnel(struct handshake *handshake)
{
    struct destination to = handshake->to;
    struct text *output = &handshake->output;

    add_bytes(output, SOCKS_VERSION, SOCKS_CONNECT, 0);
    if (to.name) {
        add_bytes(output, SOCKS_NAME);
        add_counted(output, to.name);
    } else {
        size_t skipped = address_is_v4(to.address) ? ADDRESS_V4_PREFIX / 8 : 0;

        add_bytes(output, skipped ? SOCKS_IPV4 : SOCKS_IPV6);
        text_add_bytes(output, to.address.bytes + skipped, sizeof(to.address.bytes) - skipped);
    }
    add_bytes(output, (uint8_t)(to.port >> 8), (uint8_t)to.port);
    return expect(handshake, read_socks_tunnel);
}

static enum handshake_result read_socks_login(struct handshake *handshake)
{
    if (handshake->reply.length < 2)
        return HANDSHAKE_GOES_ON;
    return handshake->reply.data[1] == 0
               ? ask_socks_tunnel(handshake)
               : fail(handshake, "it did not accept the user and password");
}

static enum handshake_result read_socks_method(struct handshake *handshake)
{
    const struct proxy *proxy = handshake->proxy;
    const char *reply = handshake->reply.data;

    if (reply[0] != SOCKS_VERSION)
        return fail(handshake, NOT_SOCKS);
    if (handshake->reply.length < 2)
        return HANDSHAKE_GOES_ON;
    if (reply[1] == SOCKS_NO_LOGIN)
        return ask_socks_tunnel(handshake);
    if (!proxy->user)
        return fail(handshake, WANTS_LOGIN);
    if (reply[1] != SOCKS_LOGIN)
        return fail(handshake, "it wants a kind of login other than a user and password");
    add_bytes(&handshake->output, SOCKS_LOGIN_VERSION);
    add_counted(&handshake->output, proxy->user);
    add_counted(&handshake->output, proxy->password);
    return expect(handshake, read_socks_login);
}

void handshake_begin(struct handshake *handshake)
{
    if (!handshake->proxy->scheme->socks) {
        ask_http(handshake);
        return;
    }
    if (handshake->proxy->user)
        add_bytes(&handshake->output, SOCKS_VERSION, 2, SOCKS_NO_LOGIN, SOCKS_LOGIN);
    else
        add_bytes(&handshake->output, SOCKS_VERSION, 1, SOCKS_NO_LOGIN);
    expect(handshake, read_socks_method);
}

enum handshake_result handshake_take(struct handshake *handshake, char byte)
{
    text_add_bytes(&handshake->reply, &byte, 1);
    return handshake->read_reply(handshake);
}

void handshake_free(struct handshake *handshake)
{
    text_free(&handshake->output);
    text_free(&handshake->reply);
    release_memory(&handshake->failure);
}
