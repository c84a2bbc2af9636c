/* SPDX-License-Identifier: MIT */
/*
 * The file `lock` has a byte range for the store and one for each record. Its locks belong to the
 * process, so no child that outlives a killed run keeps them. It also holds the count `added`.
 */
#include "review/snapshot/snapshot_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ids.h"
#include "base/loop.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"

#define STEM "%016" PRIx64 "-%s-%c%016" PRIx64

enum {
    MAX_LIST_BYTES = 1 << 30,
    BILLION = 1000000000,
    NAP_MS = 5,
    NUMBER_DIGITS = 16,
    ID_BITS = 48,
};

bool snapshot_store_open(struct snapshot_store *store, const char *workspace, bool create)
{
    autofree char *state = places_workspace_state(workspace);
    autofree char *spelled = path_join(state, SNAPSHOT_FOLDER);

    *store = (struct snapshot_store){.path = host_state_path(spelled), .contents = -1, .lock = -1};
    store->folder = file_open_exact(AT_FDCWD, store->path, O_RDONLY | O_DIRECTORY, 0);
    if (store->folder < 0 && errno == ENOENT && create)
        store->folder = host_make_folder(store->path);
    if (store->folder < 0)
        return false;
    store->is_new = mkdirat(store->folder, SNAPSHOT_CONTENTS, 0700) == 0;
    if (store->is_new)
        unlinkat(store->folder, SNAPSHOT_LATEST, 0);
    store->contents = file_open_exact(store->folder, SNAPSHOT_CONTENTS, O_RDONLY | O_DIRECTORY, 0);
    if (store->contents >= 0)
        store->lock = file_open_exact(store->folder, "lock", O_RDWR | O_CREAT, 0600);
    return store->lock >= 0;
}

void snapshot_store_close(struct snapshot_store *store)
{
    if (!store->path)
        return;
    release_memory(&store->path);
    release_fd(&store->folder);
    release_fd(&store->contents);
    release_fd(&store->lock);
}

static struct flock byte_at(uint64_t offset, short type)
{
    return (struct flock){.l_type = type, .l_start = (off_t)(offset & INT64_MAX), .l_len = 1};
}

static bool set_lock(const struct snapshot_store *store, uint64_t offset, short type)
{
    struct flock range = byte_at(offset, type);

    return fcntl(store->lock, F_SETLK, &range) == 0;
}

bool snapshot_store_lock(struct snapshot_store *store, enum snapshot_lock lock, unsigned wait_ms)
{
    for (uint64_t began = loop_now();
         !set_lock(store, 0, lock == SNAPSHOT_TO_ADD ? F_RDLCK : F_WRLCK);) {
        if (errno != EAGAIN && errno != EACCES)
            return false;
        errno = EBUSY;
        if (loop_now() - began >= wait_ms)
            return false;
        loop_turn_urgent(-1, 0, NAP_MS);
    }
    store->added = 0;
    return pread(store->lock, &store->added, sizeof(store->added), 0) >= 0;
}

void snapshot_store_unlock(const struct snapshot_store *store)
{
    set_lock(store, 0, F_UNLCK);
}

bool snapshot_store_set_added(struct snapshot_store *store, uint64_t added)
{
    store->added = added;
    return pwrite(store->lock, &added, sizeof(added), 0) >= 0;
}

struct snapshot_record snapshot_record_new(const char *id, enum snapshot_kind kind)
{
    struct snapshot_record record = {.kind = (char)kind};
    struct timespec now;
    uint64_t nonce = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    record.started = (uint64_t)now.tv_sec * BILLION + (uint64_t)now.tv_nsec;
    if (id) {
        string_copy(record.id, sizeof(record.id), id);
    } else {
        random_fill(&nonce, sizeof(nonce));
        snprintf(record.id, sizeof(record.id), "%012" PRIx64, nonce >> (64 - ID_BITS));
    }
    return record;
}

char *snapshot_record_file(const struct snapshot_record *record, const char *suffix)
{
    return record ? xasprintf(STEM "%s", record->started, record->id, record->kind, record->request,
                              suffix)
                  : xstrdup(suffix);
}

bool snapshot_record_claim(const struct snapshot_store *store, const struct snapshot_record *record)
{
    return set_lock(store, record->started, F_RDLCK);
}

bool snapshot_record_is_claimed(const struct snapshot_store *store,
                                const struct snapshot_record *record)
{
    struct flock range = byte_at(record->started, F_WRLCK);

    return fcntl(store->lock, F_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

bool snapshot_record_has(const struct snapshot_store *store, const struct snapshot_record *record,
                         const char *suffix)
{
    autofree char *name = snapshot_record_file(record, suffix);

    return faccessat(store->folder, name, F_OK, 0) == 0 || errno != ENOENT;
}

/* Without its first list, the rest is no record. */
bool snapshot_record_remove(const struct snapshot_store *store,
                            const struct snapshot_record *record)
{
    static const char *const suffixes[] = {SNAPSHOT_BEFORE, SNAPSHOT_AFTER, SNAPSHOT_PLANNED};

    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        autofree char *name = snapshot_record_file(record, suffixes[i]);

        if (unlinkat(store->folder, name, 0) < 0 && errno != ENOENT)
            return false;
    }
    return true;
}

/* A name is a record's if the record that it seems to describe would have just that name. */
static bool parse_name(const char *name, struct snapshot_record *record)
{
    const size_t kind_at = NUMBER_DIGITS + 1 + sizeof(record->id);

    if (strlen(name) <= kind_at)
        return false;
    *record = (struct snapshot_record){.started = strtoull(name, NULL, 16),
                                       .kind = name[kind_at],
                                       .request = strtoull(name + kind_at + 1, NULL, 16)};
    memcpy(record->id, name + NUMBER_DIGITS + 1, sizeof(record->id) - 1);
    autofree char *expected = snapshot_record_file(record, SNAPSHOT_BEFORE);
    return string_equal(name, expected);
}

static int newest_first(const void *first, const void *second)
{
    const struct snapshot_record *a = first, *b = second;

    return (a->started < b->started) - (a->started > b->started);
}

bool snapshot_store_records(const struct snapshot_store *store, snapshot_records *records)
{
    autodir DIR *folder = file_open_folder(store->folder, ".");
    struct snapshot_record record;

    if (!folder)
        return false;
    for (const struct dirent *entry; errno = 0, (entry = file_next_entry(folder));)
        if (parse_name(entry->d_name, &record))
            vec_push(records, record);
    if (errno)
        return false;
    if (records->count > 1)
        qsort(records->items, records->count, sizeof(record), newest_first);
    return true;
}

static int read_list(const struct snapshot_store *store, const char *name,
                     struct snapshot_list *list)
{
    autoclose int fd = file_open_exact(store->folder, name, O_RDONLY | O_NONBLOCK, 0);

    if (fd >= 0 && file_read_regular(fd, MAX_LIST_BYTES, &list->stored) &&
        snapshot_list_parse(list))
        return take_fd(&fd);
    int cause = errno;
    snapshot_list_free(list);
    errno = cause;
    return -1;
}

bool snapshot_store_read(const struct snapshot_store *store, const struct snapshot_record *record,
                         const char *suffix, struct snapshot_list *list)
{
    autofree char *name = snapshot_record_file(record, suffix);
    autoclose int fd = read_list(store, name, list);

    return fd >= 0;
}

int snapshot_store_read_latest(const struct snapshot_store *store, struct snapshot_list *list)
{
    return read_list(store, SNAPSHOT_LATEST, list);
}

bool snapshot_store_write(struct snapshot_store *store, const struct snapshot_record *record,
                          const char *suffix, const struct snapshot_list *list)
{
    autofree char *name = snapshot_record_file(record, suffix);
    autotext struct text bytes = {0};

    snapshot_list_format(list, &bytes);
    return snapshot_store_set_added(store, store->added + bytes.length) &&
           file_replace(store->folder, name, &bytes, 0600);
}

bool snapshot_store_link_latest(const struct snapshot_store *store, int latest,
                                const struct snapshot_record *record, const char *suffix)
{
    autofree char *name = snapshot_record_file(record, suffix);
    autofree char *open_file = xasprintf("/proc/self/fd/%d", latest);

    /* Its time says when the store was last used. */
    futimens(latest, NULL);
    return linkat(AT_FDCWD, open_file, store->folder, name, AT_SYMLINK_FOLLOW) == 0;
}

void snapshot_store_set_latest(const struct snapshot_store *store,
                               const struct snapshot_record *record, const char *suffix)
{
    autofree char *name = snapshot_record_file(record, suffix);
    autofree char *aside = snapshot_record_file(record, ".latest");

    if (linkat(store->folder, name, store->folder, aside, 0) == 0)
        renameat(store->folder, aside, store->folder, SNAPSHOT_LATEST);
}
