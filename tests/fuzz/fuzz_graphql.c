/* SPDX-License-Identifier: MIT */
/* GraphQL documents. A mutation that follows a document of queries is always found. */
#include <string.h>

#include "formats/net/graphql.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct graphql_document document = graphql_classify((const char *)data, size);
    autotext struct text longer = {0};

    require(strlen(document.field) < GRAPHQL_NAME_SIZE && fuzz_is_printable(document.field));
    text_add_bytes(&longer, data, size);
    text_add(&longer, "\nmutation{a}");
    enum graphql_kind kind = graphql_classify(longer.data, longer.length).kind;
    require(document.kind != GRAPHQL_QUERIES || kind == GRAPHQL_MUTATION);
    return 0;
}
