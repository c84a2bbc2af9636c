/* SPDX-License-Identifier: MIT */
#include "review/snapshot/snapshot_prune.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "host/workspace_states.h"
#include "review/snapshot/snapshot_contents.h"

#define KEPT_BYTES (UINT64_C(8) << 30)

enum {
    KEPT_RECORDS = 20,
    KEPT_SECONDS = 30 * 86400,
    /* Pruning reads every list, so it waits for one of these to gather. */
    SLACK_RECORDS = 10,
    SLACK_SECONDS = 7 * 86400,
    SLACK_BYTES = 256 << 20,
    BILLION = 1000000000,
};

static const char *const suffixes[] = {SNAPSHOT_BEFORE, SNAPSHOT_AFTER, SNAPSHOT_PLANNED};

struct marks {
    struct table files;    /* the lists to keep, by name */
    struct table contents; /* the copies that they name, by number */
    uint64_t bytes;
};

/* Counts the room that a list would add, and with `keeps` marks it. A damaged one names nothing. */
static bool mark(const struct snapshot_store *store, const struct snapshot_record *record,
                 const char *suffix, struct marks *marks, bool keeps)
{
    autolist struct snapshot_list list = {0};
    autofree char *name = snapshot_record_file(record, suffix);

    if (keeps)
        table_put_string(&marks->files, name, marks);
    if (!snapshot_store_read(store, record, suffix, &list))
        return errno == ENOENT || errno == EBADMSG;
    marks->bytes += list.stored.length;
    vec_each (entry, &list.entries) {
        if (!entry->contents || table_get(&marks->contents, &entry->contents, sizeof(uint64_t)))
            continue;
        marks->bytes += snapshot_contents_room(entry->size);
        if (keeps)
            table_put(&marks->contents, &entry->contents, sizeof(uint64_t), marks);
    }
    return true;
}

static bool is_older(uint64_t seconds, uint64_t age)
{
    return seconds + age < (uint64_t)time(NULL);
}

static bool is_idle(const struct snapshot_store *store)
{
    struct stat info;

    return fstatat(store->folder, SNAPSHOT_LATEST, &info, 0) < 0 ||
           is_older((uint64_t)info.st_mtime, KEPT_SECONDS);
}

/* Most of a record's copies are the next one's too, so its start tells what it adds. */
static bool fits(const struct snapshot_store *store, const struct snapshot_record *record,
                 const struct marks *marks)
{
    struct marks trial = *marks;

    return marks->bytes < KEPT_BYTES / 2 ||
           (mark(store, record, SNAPSHOT_BEFORE, &trial, false) && trial.bytes <= KEPT_BYTES);
}

static bool mark_all(const struct snapshot_store *store, size_t most, struct marks *marks)
{
    snapshot_records records = {0};
    bool marked = snapshot_store_records(store, &records) &&
                  (most == 0 || is_idle(store) || mark(store, NULL, SNAPSHOT_LATEST, marks, true));

    for (size_t i = 0; marked && i < records.count; i++) {
        const struct snapshot_record *record = &records.items[i];
        bool keeps = snapshot_record_is_claimed(store, record) ||
                     (i < most && !is_older(record->started / BILLION, KEPT_SECONDS) &&
                      (i == 0 || fits(store, record, marks)));

        if (!keeps)
            marked = snapshot_record_remove(store, record);
        for (size_t j = 0; keeps && marked && j < ARRAY_LEN(suffixes); j++)
            marked = mark(store, record, suffixes[j], marks, true);
    }
    free(records.items);
    return marked;
}

static bool is_wanted(const struct marks *marks, const char *name, bool is_copy)
{
    uint64_t number = is_copy ? strtoull(name, NULL, 16) : 0;

    return is_copy ? table_get(&marks->contents, &number, sizeof(number)) != NULL
                   : table_get_string(&marks->files, name) || string_equal(name, "lock") ||
                         string_equal(name, SNAPSHOT_CONTENTS);
}

static bool sweep(int fd, const struct marks *marks, bool has_copies)
{
    autodir DIR *folder = file_open_folder(fd, ".");

    for (const struct dirent *entry; folder && (entry = file_next_entry(folder));)
        if (!is_wanted(marks, entry->d_name, has_copies) && !file_remove_tree(fd, entry->d_name))
            return false;
    return folder != NULL;
}

/* Lists go before their copies, so a kill leaves no list that names a missing one. */
static bool prune_to(struct snapshot_store *store, size_t most)
{
    struct marks marks = {0};
    bool pruned = mark_all(store, most, &marks) && sweep(store->folder, &marks, false) &&
                  sweep(store->contents, &marks, true) &&
                  (!store->added || snapshot_store_set_added(store, 0));
    int cause = errno;

    table_free(&marks.files, NULL);
    table_free(&marks.contents, NULL);
    errno = cause;
    return pruned;
}

bool snapshot_prune(struct snapshot_store *store)
{
    return prune_to(store, KEPT_RECORDS);
}

bool snapshot_prune_all(struct snapshot_store *store)
{
    return prune_to(store, 0);
}

static void try_pruning(struct snapshot_store *store)
{
    if (snapshot_store_lock(store, SNAPSHOT_TO_CHANGE, 0))
        snapshot_prune(store);
    snapshot_store_unlock(store);
}

void snapshot_prune_if_due(struct snapshot_store *store)
{
    snapshot_records records = {0};

    snapshot_store_records(store, &records);
    if (store->added > SLACK_BYTES || records.count > KEPT_RECORDS + SLACK_RECORDS ||
        (records.count > 0 && is_older(records.items[records.count - 1].started / BILLION,
                                       KEPT_SECONDS + SLACK_SECONDS)))
        try_pruning(store);
    free(records.items);
}

void snapshot_prune_idle(const char *except_workspace)
{
    __attribute__((cleanup(strings_free))) strings workspaces = workspace_states_list();

    vec_each (workspace, &workspaces) {
        autostore struct snapshot_store store = {0};

        if (!string_equal(*workspace, except_workspace) &&
            snapshot_store_open(&store, *workspace, false) && is_idle(&store))
            try_pruning(&store);
    }
}
