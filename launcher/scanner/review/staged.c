/* SPDX-License-Identifier: MIT */
#include "scanner/review/staged.h"

#include <string.h>

#include "base/hash.h"
#include "formats/git/git_index.h"
#include "proto/review_proto.h"
#include "scanner/review/contents.h"

enum {
    MAX_INDEX_BYTES = 512 << 20,
};

struct index_digest {
    uint64_t value;
    unsigned format;
};

static void add_entry(const struct git_index_entry *entry, void *context)
{
    struct index_digest *digest = context;
    uint64_t value = hash_fnv1a(digest->value, entry->name, strlen(entry->name) + 1);

    value = hash_fnv1a(value, &entry->mode, sizeof(entry->mode));
    value = hash_fnv1a(value, entry->id, sizeof(entry->id));
    digest->value = digest->format == 1 ? hash_fnv1a(value, &entry->skipped, sizeof(entry->skipped))
                                        : hash_fnv1a(value, &entry->flags, sizeof(entry->flags));
}

static uint64_t digest_split(int folder, int below, struct reader index, size_t id_size)
{
    autofree char *name = git_index_shared_name(index, id_size);
    autotext struct text shared = {0};
    struct index_digest digest = {HASH_START, REVIEW_FORMAT};
    bool read = name && (contents_read(folder, name, MAX_INDEX_BYTES, &shared) ||
                         contents_read(below, name, MAX_INDEX_BYTES, &shared));

    return read && git_index_parse_split(index, reader_over(shared.data, shared.length), id_size,
                                         add_entry, &digest)
               ? digest.value
               : 0;
}

uint64_t staged_digest(int folder, int below, unsigned format)
{
    static const size_t id_sizes[] = {20, 32};
    autotext struct text index = {0};

    if (!contents_read(folder, "index", MAX_INDEX_BYTES, &index))
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(id_sizes); i++) {
        struct index_digest digest = {HASH_START, format};
        enum git_index_form form =
            git_index_parse(index.data, index.length, id_sizes[i], add_entry, &digest);

        if (form == GIT_INDEX_SPLIT && format > 1)
            return digest_split(folder, below, reader_over(index.data, index.length), id_sizes[i]);
        if (form != GIT_INDEX_MALFORMED)
            return digest.value;
    }
    return 0;
}
