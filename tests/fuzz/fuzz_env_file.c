/* SPDX-License-Identifier: MIT */
/* Files for --env-file. A name can never carry a value of its own. */
#include <string.h>

#include "base/env_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    __attribute__((cleanup(env_file_free))) env_entries entries = {0};
    struct error error;
    unsigned line;

    env_file_parse((const char *)data, size, &entries, &line, &error);
    vec_each (entry, &entries)
        require(*entry->name && !strpbrk(entry->name, "= *\n") && entry->number > 0);
    return 0;
}
