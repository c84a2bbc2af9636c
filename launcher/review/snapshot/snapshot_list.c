/* SPDX-License-Identifier: MIT */
#include "review/snapshot/snapshot_list.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define FORMAT_NAME "agentjail-snapshot "
#define FORMAT FORMAT_NAME "1\n"

static const struct record_type entry_record = {
    'e',
    {
        FIELD_PATH(struct snapshot_entry, path),
        FIELD_TEXT_OR_NULL(struct snapshot_entry, target, PATH_MAX),
        FIELD_NUMBER(struct snapshot_entry, mode, UINT16_MAX),
        FIELD_NUMBER(struct snapshot_entry, flags, SNAPSHOT_LIVE - 1),
        FIELD_NUMBER(struct snapshot_entry, git, PATH_MAX),
        FIELD_NUMBER(struct snapshot_entry, size, INT64_MAX),
        FIELD_NUMBER(struct snapshot_entry, modified, UINT64_MAX),
        FIELD_NUMBER(struct snapshot_entry, version, UINT64_MAX),
        FIELD_NUMBER(struct snapshot_entry, staged, UINT64_MAX),
        FIELD_NUMBER(struct snapshot_entry, contents, UINT64_MAX),
        FIELD_NUMBER(struct snapshot_entry, checksum, UINT32_MAX),
    },
};

void snapshot_list_free(struct snapshot_list *list)
{
    for (size_t i = 0; !list->stored.data && i < list->entries.count; i++) {
        free(list->entries.items[i].path);
        free(list->entries.items[i].target);
    }
    free(list->entries.items);
    text_free(&list->stored);
    *list = (struct snapshot_list){0};
}

static int rank(char byte)
{
    return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int snapshot_order(const char *first, const char *second)
{
    if (strcmp(first, second) == 0)
        return 0;
    for (; *first == *second; first++)
        second++;
    return rank(*first) - rank(*second);
}

const struct snapshot_entry *snapshot_list_next(const struct snapshot_list *list, size_t *cursor,
                                                const char *path)
{
    for (; *cursor < list->entries.count; ++*cursor) {
        int order = snapshot_order(list->entries.items[*cursor].path, path);

        if (order >= 0)
            return order == 0 ? &list->entries.items[(*cursor)++] : NULL;
    }
    return NULL;
}

bool snapshot_list_equal(const struct snapshot_list *first, const struct snapshot_list *second)
{
    if (first->entries.count != second->entries.count)
        return false;
    for (size_t i = 0; i < first->entries.count; i++) {
        const struct snapshot_entry *a = &first->entries.items[i];
        const struct snapshot_entry *b = &second->entries.items[i];

        if (a->version != b->version || a->contents != b->contents || a->mode != b->mode ||
            a->flags != b->flags || a->git != b->git || a->size != b->size ||
            a->staged != b->staged || !string_equal(a->path, b->path) ||
            !string_equal(a->target ?: "", b->target ?: ""))
            return false;
    }
    return true;
}

static uint32_t checksum_of(const char *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes, length);
}

void snapshot_list_format(const struct snapshot_list *list, struct text *out)
{
    text_add(out, FORMAT);
    vec_each (entry, &list->entries)
        record_add(out, &entry_record, entry);
    uint32_t checksum = checksum_of(out->data, out->length);
    text_add_bytes(out, &checksum, sizeof(checksum));
}

static bool follows(const struct snapshot_entry *entry, const struct snapshot_list *list)
{
    const struct snapshot_entry *last =
        list->entries.count ? &list->entries.items[list->entries.count - 1] : NULL;

    return (last ? snapshot_order(last->path, entry->path) < 0 : entry->flags & SNAPSHOT_ROOT) &&
           (!entry->git || (entry->git < strlen(entry->path) && entry->path[entry->git] == '/')) &&
           (entry->target != NULL) == S_ISLNK(entry->mode);
}

bool snapshot_list_parse(struct snapshot_list *list)
{
    const char *bytes = text_string(&list->stored);
    size_t length = list->stored.length;
    uint32_t checksum;

    errno = EBADMSG;
    if (length < strlen(FORMAT) + sizeof(checksum))
        return false;
    length -= sizeof(checksum);
    memcpy(&checksum, bytes + length, sizeof(checksum));
    if (checksum != checksum_of(bytes, length))
        return false;
    if (!string_after(bytes, FORMAT)) {
        errno = string_after(bytes, FORMAT_NAME) ? ENOTSUP : EBADMSG;
        return false;
    }
    struct reader in = reader_over(bytes + strlen(FORMAT), length - strlen(FORMAT));
    struct snapshot_entry entry;
    bool sound = true;

    while (sound && record_take(&in, &entry_record, &entry) && (sound = follows(&entry, list)))
        vec_push(&list->entries, entry);
    errno = EBADMSG;
    return sound && record_all_taken(&in) && list->entries.count > 0;
}
