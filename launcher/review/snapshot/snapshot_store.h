/* SPDX-License-Identifier: MIT */
/* A workspace's snapshots on disk. docs/undo.md gives the format. Failures set errno. */
#pragma once

#include "review/snapshot/snapshot_list.h"

#define SNAPSHOT_FOLDER "snapshots" /* in a workspace's state */
#define SNAPSHOT_CONTENTS "contents"
#define SNAPSHOT_LATEST "latest" /* the newest list, whose copies the next snapshot shares */
/* The suffixes of a record's lists. */
#define SNAPSHOT_BEFORE ".before"
#define SNAPSHOT_AFTER ".after"
#define SNAPSHOT_PLANNED ".planned" /* what an undo will have made, once it has finished */

struct snapshot_store {
    char *path;
    int folder;
    int contents;
    int lock;
    bool is_new;
    uint64_t added; /* bytes, since the store was last pruned */
};

/* The kinds are letters because that is how they are stored. */
enum snapshot_kind {
    SNAPSHOT_OF_RUN = 'r',
    SNAPSHOT_OF_UNDO = 'u',
    SNAPSHOT_OF_PARTIAL_UNDO = 'p',
};

/* Something that can be undone. */
struct snapshot_record {
    uint64_t started; /* in nanoseconds since 1970 */
    char id[13];
    char kind;
    uint64_t request; /* of an undo: a digest of what it was asked to do */
};

typedef VEC(struct snapshot_record) snapshot_records;

#define autostore __attribute__((cleanup(snapshot_store_close)))

/* Without `create`, ENOENT means that there is no store. Close it after a failure too. */
bool snapshot_store_open(struct snapshot_store *store, const char *workspace, bool create);
/* This gives up the process's locks, so a process must not have one store open twice. */
void snapshot_store_close(struct snapshot_store *store);

enum snapshot_lock {
    SNAPSHOT_TO_ADD,    /* shared: nothing is deleted meanwhile */
    SNAPSHOT_TO_CHANGE, /* exclusive */
};

/* Fails with EBUSY after that many milliseconds. */
bool snapshot_store_lock(struct snapshot_store *store, enum snapshot_lock lock, unsigned wait_ms);
void snapshot_store_unlock(const struct snapshot_store *store);
/* Sets `added`, here and on disk. Count bytes before they are written, in case of a kill. */
bool snapshot_store_set_added(struct snapshot_store *store, uint64_t added);

/* A record that starts now. For a NULL id it makes one up. */
struct snapshot_record snapshot_record_new(const char *id, enum snapshot_kind kind);
/* The name of one of its files. The caller owns it. */
char *snapshot_record_file(const struct snapshot_record *record, const char *suffix);
/* Says, until the store is closed, that the record's run is still going. */
bool snapshot_record_claim(const struct snapshot_store *store,
                           const struct snapshot_record *record);
bool snapshot_record_is_claimed(const struct snapshot_store *store,
                                const struct snapshot_record *record);
bool snapshot_record_has(const struct snapshot_store *store, const struct snapshot_record *record,
                         const char *suffix);
bool snapshot_record_remove(const struct snapshot_store *store,
                            const struct snapshot_record *record);
/* Adds all records, the newest first. The caller frees the items. */
bool snapshot_store_records(const struct snapshot_store *store, snapshot_records *records);

/* Reads one of a record's lists, or for a NULL record the file `suffix`. */
bool snapshot_store_read(const struct snapshot_store *store, const struct snapshot_record *record,
                         const char *suffix, struct snapshot_list *list);
/* Writes one, whole or not at all. */
bool snapshot_store_write(struct snapshot_store *store, const struct snapshot_record *record,
                          const char *suffix, const struct snapshot_list *list);
/* Opens SNAPSHOT_LATEST and reads it. If that fails, the result is -1 and `list` is empty. */
int snapshot_store_read_latest(const struct snapshot_store *store, struct snapshot_list *list);
/* Gives the open file `latest` a name among a record's lists as well. */
bool snapshot_store_link_latest(const struct snapshot_store *store, int latest,
                                const struct snapshot_record *record, const char *suffix);
/* Makes one of a record's lists the latest. It is only a cache, so a failure does not matter. */
void snapshot_store_set_latest(const struct snapshot_store *store,
                               const struct snapshot_record *record, const char *suffix);
