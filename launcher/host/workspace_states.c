/* SPDX-License-Identifier: MIT */
#include "host/workspace_states.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"

/* Reverses path_as_key(), which ends and begins the pieces of a long key with "%". */
static void add_decoded(struct text *path, const char *piece)
{
    for (const char *at = piece; *at; at++) {
        char byte = *at;

        if (byte == '%' && (!at[1] || !at[2]))
            return;
        if (byte == '%') {
            byte = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        text_add_bytes(path, &byte, 1);
    }
}

static void list_keys(DIR *folder, const char *start, strings *found)
{
    for (const struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        autotext struct text path = {0};

        if (entry->d_type != DT_DIR || *entry->d_name != '%')
            continue;
        text_add(&path, start);
        add_decoded(&path, entry->d_name + (*start != '\0'));
        if (string_ends_with(entry->d_name, "%")) {
            autodir DIR *inner = file_open_folder(dirfd(folder), entry->d_name);
            list_keys(inner, path.data, found);
        } else if (*path.data == '/') {
            vec_push(found, text_take(&path));
        }
    }
}

strings workspace_states_list(void)
{
    autofree char *path = path_join(places_state(), "workspaces");
    autodir DIR *folder = host_list(path, HOST_CONTAINED);
    strings found = {0};

    list_keys(folder, "", &found);
    strings_sort(&found);
    return found;
}
