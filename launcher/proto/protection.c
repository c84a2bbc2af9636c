/* SPDX-License-Identifier: MIT */
#include "proto/protection.h"

#include <stdlib.h>
#include <string.h>

const struct record_type protection_record = {
    'p',
    {FIELD_NUMBER(struct protection, kind, PROTECT_HIDE), FIELD_PATH(struct protection, path),
     FIELD_PATH_OR_NULL(struct protection, source), FIELD_NUMBER(struct protection, from_git, 1),
     FIELD_NUMBER(struct protection, git_config, 1), FIELD_NUMBER(struct protection, own, 1)},
};

bool stub_is_marked(mode_t mode)
{
    return mode == S_IFSOCK || ((S_ISDIR(mode) || S_ISREG(mode)) &&
                                (mode & (S_ISVTX | S_IRWXG)) == (S_ISVTX | S_IRGRP));
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct protection *)a)->path, ((const struct protection *)b)->path);
}

void protection_sort(protection_list *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(*list->items), by_path);
}

const struct protection *protection_covering(const protection_list *list, const char *path)
{
    autofree char *above = xstrdup(path);

    for (char *end = strchr(above, '\0'); end && end > above && list->count > 0;
         end = strrchr(above, '/')) {
        *end = '\0';
        const struct protection *protection =
            bsearch(&(struct protection){.path = above}, list->items, list->count,
                    sizeof(*protection), by_path);
        if (protection && protection->kind != PROTECT_PIN)
            return protection->kind == PROTECT_RW_HOLE ? NULL : protection;
    }
    return NULL;
}
