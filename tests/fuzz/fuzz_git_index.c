/* SPDX-License-Identifier: MIT */
/* git's index, with ids of either length. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "formats/git/git_index.h"
#include "tests/fuzz/fuzz.h"

static void visit(const struct git_index_entry *entry, void *count)
{
    require(strlen(entry->name) < PATH_MAX);
    ++*(size_t *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const size_t id_sizes[] = {20, 32};

    for (size_t i = 0; i < ARRAY_LEN(id_sizes); i++) {
        size_t count = 0;

        git_index_parse(data, size, id_sizes[i], visit, &count);
        require(count * id_sizes[i] <= size);
        /* The input serves as both halves of a split index. */
        free(git_index_shared_name(reader_over(data, size), id_sizes[i]));
        git_index_parse_split(reader_over(data, size), reader_over(data, size), id_sizes[i], visit,
                              &count);
    }
    return 0;
}
