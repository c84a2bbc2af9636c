/* A proxy's URL, a NO_PROXY list and a proxy's reply. No URL adds a line to the request. */
#include <string.h>

#include "policy/proxy.h"
#include "tests/fuzz/fuzz.h"

static size_t count_lines(const char *request)
{
    size_t count = 0;

    for (; *request; request++)
        count += *request == '\n';
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    autofree char *text = fuzz_take_string(&input, '\0');
    struct destination named = {.name = "a.example", .port = 443};
    struct destination numbered = {.address = address_from_v4("\xcb\x00\x71\x07"), .port = 80};
    struct proxy proxy = {0};
    struct error error;

    proxy_is_bypassed(text, named);
    proxy_is_bypassed(text, numbered);
    require(proxy_reply_status((const char *)data, size) <= 999);
    if (!proxy_parse(text, &proxy, &error))
        return 0;
    autofree char *credentials = take_memory(&proxy.credentials);
    autofree char *plain = proxy_request(&proxy, named);
    proxy.credentials = credentials;
    autofree char *request = proxy_request(&proxy, named);

    require(proxy.port > 0 && fuzz_is_printable(proxy.label) && !strchr(proxy.label, '@'));
    require(count_lines(request) == count_lines(plain) + (credentials != NULL));
    return 0;
}
