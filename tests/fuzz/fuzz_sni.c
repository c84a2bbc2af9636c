/* SPDX-License-Identifier: MIT */
/* ClientHellos. More bytes never change a verdict that fewer have given. */
#include "formats/net/sni.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[HOSTNAME_SIZE];
    char early_name[HOSTNAME_SIZE];
    enum sni_result result = sni_parse(data, size, name);

    require(result != SNI_INCOMPLETE || size < SNI_LIMIT);
    require(result < SNI_NAMED || fuzz_is_printable(name));
    for (size_t length = size / 2; length < size; length += 1 + (size - length) / 2) {
        enum sni_result early = sni_parse(data, length, early_name);

        require(early == SNI_INCOMPLETE || early == result);
        require(early != SNI_NAMED || string_equal(early_name, name));
    }
    return 0;
}
