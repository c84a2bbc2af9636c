/* SPDX-License-Identifier: MIT */
/* A snapshot's list, under a right checksum. What is accepted is stored again as the same bytes. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "review/snapshot/snapshot_list.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autolist struct snapshot_list list = {0};
    autotext struct text again = {0};
    uint32_t checksum = (uint32_t)crc32_z(0, data, size);

    text_add_bytes(&list.stored, data, size);
    text_add_bytes(&list.stored, &checksum, sizeof(checksum));
    if (!snapshot_list_parse(&list))
        return 0;
    snapshot_list_format(&list, &again);
    require(again.length == list.stored.length &&
            memcmp(again.data, list.stored.data, again.length) == 0);
    size_t cursor = 0;
    vec_each (entry, &list.entries)
        require(snapshot_list_next(&list, &cursor, entry->path) == entry);
    return 0;
}
