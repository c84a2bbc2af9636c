/* SPDX-License-Identifier: MIT */
#include "plan/stale_list.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"

#define STALE_FILE "stale"

enum {
    MAX_BYTES = 32 << 20,
};

struct stale_list stale_list_read(const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);
    autofree char *path = path_join(state, STALE_FILE);
    struct stale_list list = {0};

    if (!host_read(path, HOST_CONTAINED, MAX_BYTES, &list.stored))
        return list;
    struct reader in = reader_over(list.stored.data, list.stored.length);
    for (struct stale_file file; record_take(&in, &stale_file_record, &file);)
        vec_push(&list.files, file);
    if (!record_all_taken(&in))
        report("%s is damaged, so a file that git could not update may go unreported", path);
    return list;
}

void stale_list_write(const struct stale_list *list, const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);
    autoclose int folder = host_make_folder(state);
    autotext struct text out = {0};

    vec_each (file, &list->files)
        record_add(&out, &stale_file_record, file);
    if (out.length > 0 ? !file_replace(folder, STALE_FILE, &out, 0600)
                       : unlinkat(folder, STALE_FILE, 0) < 0 && errno != ENOENT)
        report_errno("cannot record the files that git could not update in %s", state);
}

void stale_list_free(struct stale_list *list)
{
    free(list->files.items);
    text_free(&list->stored);
}
