/* SPDX-License-Identifier: MIT */
#include "scanner/git_index_file.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/git_repository.h"

enum {
    MAX_INDEX_BYTES = 256 << 20,
};

static void ignore_entry(const struct git_index_entry *entry, void *context)
{
    (void)entry;
    (void)context;
}

void git_index_file_visit(const char *tree, git_index_visitor *visit, void *context)
{
    static const size_t id_sizes[] = {20, 32};
    autofree char *folder = git_folder_of(tree);
    autofree char *path = folder ? path_join(folder, "index") : NULL;
    autotext struct text index = {0};
    autotext struct text shared = {0};

    if (!path || !file_read_exact(AT_FDCWD, path, MAX_INDEX_BYTES, &index))
        return;
    for (size_t i = 0; i < ARRAY_LEN(id_sizes); i++) {
        struct reader own = reader_over(index.data, index.length);
        enum git_index_form form =
            git_index_parse(index.data, index.length, id_sizes[i], ignore_entry, NULL);
        autofree char *name =
            form == GIT_INDEX_SPLIT ? git_index_shared_name(own, id_sizes[i]) : NULL;
        autofree char *rest = name ? path_join(folder, name) : NULL;

        if (form == GIT_INDEX_WHOLE)
            git_index_parse(index.data, index.length, id_sizes[i], visit, context);
        else if (rest && file_read_exact(AT_FDCWD, rest, MAX_INDEX_BYTES, &shared))
            git_index_parse_split(own, reader_over(shared.data, shared.length), id_sizes[i], visit,
                                  context);
        if (form != GIT_INDEX_MALFORMED)
            return;
    }
}
