/* SPDX-License-Identifier: MIT */
/* The bytes of an unchecked connection, in pieces. Each piece passes in the end. */
#include "formats/net/name_finder.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct name_finder finder = {.origin = {.name = "a.example", .port = 80}};
    size_t step = size > 0 ? 1 + data[size - 1] : 1;

    for (size_t at = 0; at < size; at += step) {
        size_t length = size - at < step ? size - at : step;
        size_t reports = 0;

        while (!name_finder_vet(&finder, (const char *)data + at, length, at + length == size)) {
            require(fuzz_is_printable(finder.name) && ++reports <= length + 1);
            finder.waiting = false;
        }
        require(finder.held.length <= HTTP_HEAD_LIMIT);
    }
    name_finder_free(&finder);
    return 0;
}
