/* SPDX-License-Identifier: MIT */
#include "review/held_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "host/host.h"
#include "plan/held_plan.h"
#include "plan/held_scope.h"
#include "review/held_copy.h"

#define PATHS "paths"
#define RECORD "record"
#define FORMAT "agentjail-held 1"
#define GONE "gone"
#define BOXES "boxes"

enum {
    MAX_RECORD_BYTES = 16 << 20,
    LOCK_MS = 30000,
    NAP_MS = 2,
};

bool held_store_open(struct held_store *store, const char *workspace, bool create)
{
    struct review *review = &store->review;

    /* The id is what a message puts after `agentjail apply`. */
    *review = (struct review){.id = xstrdup(held_scope_words()),
                              .path = held_plan_store(workspace),
                              .workspace = xstrdup(workspace)};
    review->folder = file_open_exact(AT_FDCWD, review->path, O_RDONLY | O_DIRECTORY, 0);
    if (review->folder < 0 && errno == ENOENT && create)
        review->folder = host_make_folder(review->path);
    store->lock = store->boxes = -1;
    /* NFS locks only a file that is open for writing. */
    return review->folder >= 0 &&
           (store->lock = file_open_exact(review->folder, "lock", O_RDWR | O_CREAT, 0600)) >= 0 &&
           (store->boxes = file_open_exact(review->folder, BOXES, O_RDWR | O_CREAT, 0600)) >= 0;
}

bool held_store_try_lock(const struct held_store *store)
{
    return flock(store->lock, LOCK_EX | LOCK_NB) == 0;
}

bool held_store_lock(const struct held_store *store)
{
    for (uint64_t began = loop_now(); !held_store_try_lock(store);) {
        if (errno != EWOULDBLOCK)
            return false;
        errno = EBUSY;
        if (loop_now() - began > LOCK_MS)
            return false;
        loop_turn_urgent(-1, 0, NAP_MS);
    }
    return true;
}

void held_store_unlock(const struct held_store *store)
{
    flock(store->lock, LOCK_UN);
}

bool held_store_is_alone(const struct held_store *store)
{
    bool alone = flock(store->boxes, LOCK_EX | LOCK_NB) == 0;

    flock(store->boxes, LOCK_UN);
    return alone;
}

static bool has_box(const char *workspace, const char *review)
{
    autofree char *path = held_scope_path(workspace, review, HELD_STORE "/" BOXES);
    autoclose int boxes = file_open_exact(AT_FDCWD, path, O_RDWR, 0);

    return boxes < 0 ? errno != ENOENT : flock(boxes, LOCK_EX | LOCK_NB) < 0;
}

bool held_store_workspace_is_idle(const struct held_store *store)
{
    const char *workspace = store->review.workspace;
    strings ids = held_scope_list(workspace);
    bool idle = held_store_is_alone(store) && !has_box(workspace, NULL);

    vec_each (review, &ids)
        idle = idle && !has_box(workspace, *review);
    strings_free(&ids);
    return idle;
}

/* Whoever has the exclusive lock only looks, and gives it up at once. */
bool held_store_join(const struct held_store *store)
{
    return flock(store->boxes, LOCK_SH) == 0;
}

static bool read_record(const char *folder, struct text *record)
{
    autofree char *path = path_join(folder, RECORD);

    return file_read_exact(AT_FDCWD, path, MAX_RECORD_BYTES, record);
}

/*
 * Adds the record's path and marks to `held`. A field that this release does not know is skipped.
 */
static bool parse_record(const struct text *record, struct held_path *held)
{
    bool whole = false;

    for (size_t at = 0; at < record->length; at += strlen(record->data + at) + 1) {
        const char *field = record->data + at;

        if (string_after(field, "path /") && !held->path)
            held->path = xstrdup(field + strlen("path "));
        else if (string_after(field, "mark p/") &&
                 !held_path_leaves_out(held, field + strlen("mark p")))
            vec_push(&held->marks,
                     (struct mark){MARK_PROTECTED, xstrdup(field + strlen("mark p"))});
        whole = string_equal(field, "end");
    }
    return whole && held->path && string_equal(record->data, FORMAT);
}

static struct held_root *push_root(struct held_store *store, struct held_path held)
{
    vec_push(&store->review.layers, held_path_layer(&held));
    vec_push(&store->roots, (struct held_root){.held = held});
    return &store->roots.items[store->roots.count - 1];
}

struct held_root *held_store_add(struct held_store *store, const struct held_path *held, bool alone)
{
    struct held_path own = {.store = held->store, .folder = held->folder};
    autotext struct text stored = {0};
    autotext struct text record = {0};
    bool known = read_record(held->store, &stored);

    if (!known && errno != ENOENT)
        return NULL;
    if (known && (!parse_record(&stored, &own) || !string_equal(own.path, held->path))) {
        errno = EBADMSG;
        return NULL;
    }
    own.path = own.path ?: held->path;
    while (alone && own.marks.count > 0)
        release_memory(&own.marks.items[--own.marks.count].path);
    vec_each (mark, &held->marks)
        if (!held_path_leaves_out(&own, mark->path))
            vec_push(&own.marks, *mark);

    text_printf(&record, FORMAT "%cpath %s%c", 0, own.path, 0);
    vec_each (mark, &own.marks)
        text_printf(&record, "mark p%s%c", mark->path, 0);
    text_printf(&record, "end%c", 0);
    if (!known || stored.length != record.length ||
        memcmp(stored.data, record.data, record.length) != 0) {
        autoclose int folder = host_make_folder(held->store);

        if (folder < 0 || (!known && !held_copy_create(folder, held)) ||
            !file_replace(folder, RECORD, &record, 0600))
            return NULL;
    }
    return push_root(store, own);
}

bool held_store_reload_marks(struct held_store *store)
{
    vec_each (root, &store->roots) {
        autotext struct text record = {0};

        if (!read_record(root->held.store, &record) || !parse_record(&record, &root->held))
            return false;
    }
    return true;
}

static bool has_root(const struct held_store *store, const char *name)
{
    vec_each (root, &store->roots)
        if (string_equal(path_name(root->held.store), name))
            return true;
    return false;
}

bool held_store_add_others(struct held_store *store, struct error *error)
{
    autodir DIR *listing = file_open_folder(store->review.folder, PATHS);

    if (!listing && errno != ENOENT)
        return error_set(error, "cannot list %s: %s", store->review.path, strerror(errno));
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        if (has_root(store, entry->d_name))
            continue;
        autofree char *folder = xasprintf("%s/" PATHS "/%s", store->review.path, entry->d_name);
        autotext struct text record = {0};
        struct held_path held = {.folder = entry->d_name[0] == 'd'};

        /* No box has used a folder that lacks its record. */
        if (!read_record(folder, &record) && errno == ENOENT)
            continue;
        if (!parse_record(&record, &held))
            return error_set_with_fix(
                error, error_of("%s/" RECORD " is damaged, or from a later release", folder),
                "copy what you need from that folder, then `agentjail discard --held --force`");
        held.store = take_memory(&folder);
        push_root(store, held);
    }
    return true;
}

/* Half of a copy would pass for a box's deletions. */
bool held_store_remove(const struct held_store *store, const struct held_root *root)
{
    int folder = store->review.folder;
    const char *name = root ? root->held.store : PATHS;

    if (!file_remove_tree(folder, GONE))
        return false;
    return renameat(folder, name, folder, GONE) == 0 ? file_remove_tree(folder, GONE)
                                                     : errno == ENOENT;
}
