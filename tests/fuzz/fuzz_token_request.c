/* SPDX-License-Identifier: MIT */
/* The body of a token request. What is written for the server reads back as the same fields. */
#include "formats/net/token_request.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int is_form = 0; is_form < 2; is_form++) {
        json_auto_t *fields =
            token_request_parse((struct http_span){(const char *)data, size}, is_form);
        autotext struct text written = {0};

        if (!fields)
            continue;
        require(token_request_write(fields, is_form, &written));
        json_auto_t *again = token_request_parse(http_span_of(text_string(&written)), is_form);
        require(json_equal(fields, again));
    }
    return 0;
}
