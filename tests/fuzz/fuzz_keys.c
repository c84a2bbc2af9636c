/* SPDX-License-Identifier: MIT */
/* A terminal's input, in which a NUL is a pause. Each byte comes out once, and in order. */
#include <string.h>

#include "base/keys.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct keys keys = {0};
    size_t passed = 0;

    for (size_t i = 0; i < size; i++) {
        int key = keys_take(&keys, (char)data[i]);

        if (key == KEY_PENDING && (i + 1 == size || data[i + 1] == '\0'))
            key = keys_flush(&keys);
        if (key == KEY_PENDING)
            continue;
        require(key >= 0 && keys.length <= KEYS_MAX_SEQUENCE && passed + keys.length == i + 1);
        require(memcmp(keys.bytes, data + passed, keys.length) == 0);
        passed += keys.length;
    }
    require(passed == size);
    return 0;
}
