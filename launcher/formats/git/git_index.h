/* SPDX-License-Identifier: MIT */
/* git's index, in versions 2 to 4. */
#pragma once

#include "base/reader.h"

enum {
    GIT_INDEX_REPOSITORY = 0160000, /* the mode of a submodule or an embedded repository */
    GIT_INDEX_MAX_ID = 32,
};

struct git_index_entry {
    char *name;        /* valid during the visit */
    uint32_t mode;     /* in a sparse index, a folder stands for all that it holds */
    uint32_t modified; /* in seconds, and the size, when git last saw the file; otherwise 0 */
    uint32_t nanoseconds;
    uint32_t size;
    uint8_t id[GIT_INDEX_MAX_ID];
    uint32_t flags; /* assume-valid and the stage, with the extended flags in the upper half */
    bool skipped;   /* a sparse checkout leaves it out */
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
/* The name of the file that holds the rest of a split index, or NULL. The caller owns it. */
char *git_index_shared_name(struct reader index, size_t id_size);
/* Visits each entry that git would find after merging the two. False if either is malformed. */
bool git_index_parse_split(struct reader index, struct reader shared, size_t id_size,
                           git_index_visitor *visit, void *context);
