/* SPDX-License-Identifier: MIT */
/* A file, read in each syntax. Its tokens lie inside it, in order and apart, each on one line. */
#include <string.h>

#include "formats/tokens.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct token_pattern patterns[] = {
        {"sk_", false, 8}, {"sk_live_", false, 8}, {"S.", false, 8}, {"KEY", true, 8}};

    for (enum token_syntax syntax = TOKENS_BY_SHAPE; syntax <= TOKENS_SETTINGS; syntax++) {
        tokens found = {0};
        size_t end = 0;

        tokens_find((const char *)data, size, syntax, patterns, ARRAY_LEN(patterns), &found);
        vec_each (token, &found) {
            require(token->start >= end && token->start < token->end && token->end <= size);
            require(token->pattern <= ARRAY_LEN(patterns) && token->name);
            require(!memchr(data + token->start, '\n', token->end - token->start));
            require(!memchr(data + token->start, '\0', token->end - token->start));
            end = token->end;
        }
        tokens_free(&found);
    }
    return 0;
}
