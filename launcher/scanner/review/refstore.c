/* SPDX-License-Identifier: MIT */
#include "scanner/review/refstore.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_refs.h"
#include "scanner/review/contents.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
    MAX_RECORD_BYTES = 512 << 20,
    MAX_TABLES = 1000,
    MAX_REFS = 1000000,
};

static void give_up(struct refstore *store, const char *name)
{
    if (!store->unreadable)
        store->unreadable = xstrdup(name);
}

/* Takes the ref's value. */
static bool add(struct refstore *store, struct table *table, const char *name, struct ref ref)
{
    struct ref *slot = table_get_string(table, name);

    if (!git_ref_is_name(name, store->is_reftable) || store->names.count >= MAX_REFS) {
        free(ref.value);
        return false;
    }
    if (!slot) {
        table_put_string(table, name, slot = xcalloc(1, sizeof(ref)));
        vec_push(&store->names, xstrdup(name));
    }
    free(slot->value);
    *slot = ref;
    return true;
}

/* False if the file is absent, which includes a whiteout, or unreadable. */
static bool read_file(struct refstore *store, int folder, const char *name, size_t limit,
                      struct stat *info, struct text *out)
{
    autoclose int fd = file_open_exact(folder, name, O_PATH | O_NOFOLLOW, 0);

    if (fd < 0 ? errno == ENOENT || errno == ENOTDIR
               : fstat(fd, info) == 0 && S_ISCHR(info->st_mode))
        return false;
    if (contents_read(folder, name, limit, out))
        return true;
    give_up(store, name);
    return false;
}

static void read_loose(struct refstore *store, int folder, const char *name)
{
    autodir DIR *entries = strlen(name) < GIT_REF_MAX_NAME ? file_open_folder(folder, name) : NULL;
    autotext struct text value = {0};
    struct ref ref = {0};

    if (!entries && read_file(store, folder, name, GIT_REF_MAX_NAME, &ref.file, &value)) {
        ref.value = git_ref_parse_loose(value.data);
        if (!add(store, &store->loose, name, ref))
            give_up(store, name);
    }
    for (const struct dirent *entry; entries && (entry = file_next_entry(entries));) {
        autofree char *child = xasprintf("%s/%s", name, entry->d_name);
        if (*entry->d_name != '.' && !string_ends_with(child, ".lock") && !store->unreadable)
            read_loose(store, folder, child);
    }
}

static bool add_packed(const char *name, const char *id, void *context)
{
    struct refstore *store = context;

    return add(store, &store->packed, name, (struct ref){xstrdup(id), store->list_file, 0});
}

/* In an upper layer, a table that is absent is one of the host's. */
static void read_table(struct refstore *store, int folder, const char *line, size_t *budget)
{
    autofree char *name = xasprintf("reftable/%s", line);
    autotext struct text table = {0};
    struct reftable_header header;
    struct stat info;
    size_t first = store->records.count;

    if (strchr(line, '/') || !read_file(store, folder, name, MAX_FILE_BYTES, &info, &table)) {
        store->whole = false;
        return;
    }
    if (__builtin_sub_overflow(*budget, table.length, budget) ||
        !reftable_parse(&table, &header, &store->records, budget) ||
        (store->header.id_size && store->header.id_size != header.id_size)) {
        give_up(store, name);
        return;
    }
    if (!store->header.id_size)
        store->header = header;
    if (header.last > store->header.last)
        store->header.last = header.last;
    for (size_t i = first; i < store->records.count; i++) {
        const struct reftable_record *record = &store->records.items[i];
        if (!record->is_log &&
            !add(store, &store->packed, record->key.data,
                 (struct ref){reftable_ref_text(record, header.id_size), info, i}))
            give_up(store, name);
    }
}

static void read_tables(struct refstore *store, int folder)
{
    autofree char *lines = xstrdup(text_string(&store->list));
    size_t budget = MAX_RECORD_BYTES;
    size_t tables = 0;

    store->whole = true;
    for (char *rest = lines, *line; !store->unreadable && (line = strsep(&rest, "\n"));) {
        if (++tables > MAX_TABLES || *line == '.' || strlen(line) > NAME_MAX)
            give_up(store, REFTABLE_LIST);
        else if (*line)
            read_table(store, folder, line, &budget);
    }
}

/* git packs a ref before it deletes the loose file, so this order misses none. */
static void read_files(struct refstore *store, int folder)
{
    read_loose(store, folder, "refs");
    store->whole =
        read_file(store, folder, PACKED_REFS, MAX_FILE_BYTES, &store->list_file, &store->list);
    if (!git_refs_parse_packed(text_string(&store->list), add_packed, store))
        give_up(store, PACKED_REFS);
}

struct refstore refstore_read(int folder)
{
    struct refstore store = {0};

    store.is_reftable =
        read_file(&store, folder, REFTABLE_LIST, MAX_FILE_BYTES, &store.list_file, &store.list);
    (store.is_reftable ? read_tables : read_files)(&store, folder);
    return store;
}

static void free_ref(void *ref)
{
    free(((struct ref *)ref)->value);
    free(ref);
}

void refstore_free(struct refstore *store)
{
    vec_each (record, &store->records) {
        text_free(&record->key);
        text_free(&record->value);
    }
    free(store->records.items);
    free(store->unreadable);
    text_free(&store->list);
    strings_free(&store->names);
    table_free(&store->loose, free_ref);
    table_free(&store->packed, free_ref);
}

const char *refstore_value(const struct refstore *store, const char *name)
{
    const struct ref *ref =
        table_get_string(&store->loose, name) ?: table_get_string(&store->packed, name);

    return ref ? ref->value : NULL;
}
