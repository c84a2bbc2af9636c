/* SPDX-License-Identifier: MIT */
/* A review's list. An entry that is written after it, with the input as its path, is read back. */
#include <stdlib.h>

#include "formats/base_list.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    struct base base = {BASE_KNOWN, reader_number(&input, 2), reader_number(&input, 4)};
    autofree char *name = fuzz_take_string(&input, '\0');
    autofree char *path = xasprintf("/%s", name);
    autotext struct text list = {0};
    struct table bases = {0};

    text_add_bytes(&list, data, size);
    base_list_parse(&list, &bases);

    text_clear(&list);
    base_list_add(&list, path, base);
    require(!base_list_parse(&list, &bases));
    base_list_end(&list);
    require(base_list_parse(&list, &bases));
    const struct base *found = table_get_string(&bases, path);
    require(found && found->mode == base.mode && found->digest == base.digest);
    table_free(&bases, free);
    return 0;
}
