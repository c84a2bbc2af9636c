/* SPDX-License-Identifier: MIT */
/* A proxy's URL, a NO_PROXY list and a proxy's replies. No URL adds a line to the request. */
#include <string.h>

#include "policy/proxy_handshake.h"
#include "tests/fuzz/fuzz.h"

static size_t count_lines(const char *request)
{
    size_t count = 0;

    for (; *request; request++)
        count += *request == '\n';
    return count;
}

static void shake_hands(const struct proxy *proxy, struct destination to, struct reader replies)
{
    struct handshake handshake = {.proxy = proxy, .to = to};
    enum handshake_result result = HANDSHAKE_GOES_ON;

    handshake_begin(&handshake);
    require(proxy->scheme->socks ||
            count_lines(text_string(&handshake.output)) == (proxy->user ? 4 : 3));
    for (size_t i = 0; i < replies.left && result == HANDSHAKE_GOES_ON; i++)
        result = handshake_take(&handshake, (char)replies.at[i]);
    if (result == HANDSHAKE_FORBIDDEN || result == HANDSHAKE_FAILED)
        require(fuzz_is_printable(handshake.failure));
    handshake_free(&handshake);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    autofree char *text = fuzz_take_string(&input, '\0');
    struct destination named = {.name = "a.example", .port = 443};
    struct destination numbered = {.address = address_from_v4("\xcb\x00\x71\x07"), .port = 80};
    struct proxy proxy;
    struct error error;

    proxy_is_bypassed(text, named);
    proxy_is_bypassed(text, numbered);
    if (!proxy_parse(text, &proxy, &error))
        return 0;
    require(proxy.port > 0 && fuzz_is_printable(proxy.label) && !strchr(proxy.label, '@'));
    shake_hands(&proxy, named, input);
    shake_hands(&proxy, numbered, input);
    proxy_free(&proxy);
    return 0;
}
