/* git's index, in versions 2 to 4. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GIT_INDEX_REPOSITORY = 0160000, /* the mode of a submodule or an embedded repository */
    GIT_INDEX_MAX_ID = 32,
};

struct git_index_entry {
    char *name; /* valid during the visit */
    uint32_t mode;
    uint32_t modified; /* in seconds, and the size, when git last saw the file; otherwise 0 */
    uint32_t size;
    uint8_t id[GIT_INDEX_MAX_ID];
    bool skipped; /* a sparse checkout leaves it out */
};

typedef void git_index_visitor(const struct git_index_entry *entry, void *context);

enum git_index_form {
    GIT_INDEX_MALFORMED,
    GIT_INDEX_WHOLE,
    GIT_INDEX_SPLIT, /* other entries lie in another file, and are not visited */
};

/* Visits each entry. `id_size` is 20 for SHA-1 and 32 for SHA-256. */
enum git_index_form git_index_parse(const void *bytes, size_t length, size_t id_size,
                                    git_index_visitor *visit, void *context);
