/* SPDX-License-Identifier: MIT */
#include "review/held_changes.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "review/held_copy.h"

enum {
    RUN_LIMIT_MS = 10 * 1000,
    COMMAND_LIMIT_MS = 60 * 60 * 1000,
};

/* No special file or setuid bit is ever made, on either side. */
static bool is_carried(mode_t mode)
{
    return !mode ||
           ((S_ISREG(mode) || S_ISLNK(mode) || S_ISDIR(mode)) && !(mode & ALLPERMS & ~ACCESSPERMS));
}

static bool is_believable(const struct held_path *held, const struct held_change *change)
{
    return path_within(change->path, held->path) &&
           string_equal(change->path, held->path) != held->folder &&
           is_carried(change->host_mode) && is_carried(change->copy_mode);
}

static bool take_root(struct reader *reply, struct held_root *root)
{
    struct held_result result;

    while (root->changes.count > 0)
        free(root->changes.items[--root->changes.count].path);
    for (struct held_change change; record_take(reply, &held_change_record, &change);) {
        if (!is_believable(&root->held, &change))
            return false;
        change.path = xstrdup(change.path);
        vec_push(&root->changes, change);
    }
    if (!record_take(reply, &held_result_record, &result))
        return false;
    root->fault = result.fault;
    root->was_compared |= !result.fault;
    /* On a full disk, the next comparison works the base out again. */
    autoclose int folder = result.base.length == 0 ? -1
                                                   : file_open_exact(AT_FDCWD, root->held.store,
                                                                     O_PATH | O_DIRECTORY, 0);
    if (folder >= 0)
        file_replace(folder, HELD_BASE, &result.base, 0600);
    return true;
}

void held_changes_begin(const struct held_store *store, struct scan *scanner, bool for_run,
                        bool (*is_interrupted)(uint64_t began))
{
    autofree char *staging = review_store_staging_name(&store->review);
    struct held_request head = {.staging = staging, .for_run = for_run};
    autotext struct text request = {0};

    clock_gettime(CLOCK_REALTIME_COARSE, &head.now);
    record_add(&request, &held_request_record, &head);
    vec_each (root, &store->roots) {
        record_add(&request, &held_path_record, &root->held);
        vec_each (mark, &root->held.marks)
            record_add(&request, &mark_record, mark);
    }
    scan_begin(scanner, &(struct scan_job){.type = SCANNER_HELD,
                                           .request = &request,
                                           .limit_ms = for_run ? RUN_LIMIT_MS : COMMAND_LIMIT_MS,
                                           .limit_bytes = INT32_MAX,
                                           .is_interrupted = is_interrupted});
}

bool held_changes_take(struct held_store *store, struct scan *scanner)
{
    bool believed = true;

    if (!scan_wait(scanner))
        return false;
    struct reader reply = scan_reply(scanner);
    vec_each (root, &store->roots)
        believed = believed && take_root(&reply, root);
    return (believed && record_all_taken(&reply)) ||
           error_set(&scanner->error, "the scanner returned a change that cannot be right");
}

bool held_changes_find(struct held_store *store, struct scan *scanner,
                       bool (*is_interrupted)(uint64_t began))
{
    if (store->roots.count == 0)
        return true;
    held_changes_begin(store, scanner, is_interrupted != NULL, is_interrupted);
    return held_changes_take(store, scanner);
}

/* A folder that must be made first goes with the paths in it. */
static bool is_selected(const strings *paths, const char *path, bool is_new_folder)
{
    vec_each (wanted, paths)
        if (is_new_folder && path_within(*wanted, path))
            return true;
    return held_item_is_selected(paths, path);
}

long held_changes_follow(const struct held_root *root, const strings *discarded, bool alone)
{
    VEC(struct held_change) steps = {0};

    vec_each (change, &root->changes) {
        struct held_change step = *change;
        bool left_out = held_path_leaves_out(&root->held, step.path);
        bool wanted =
            step.follows || (discarded && is_selected(discarded, step.path,
                                                      S_ISDIR(step.host_mode) && !step.copy_mode));

        /* What is left out may be hidden, and may be another box's mount point. */
        if (left_out)
            step.host_mode = 0;
        if (wanted && (alone || !left_out))
            vec_push(&steps, step);
    }
    bool done = steps.count == 0 || held_copy_follow(&root->held, steps.items, steps.count);
    release_memory(&steps.items);
    return done ? (long)steps.count : -1;
}

bool held_changes_wait_in(const struct held_root *root)
{
    vec_each (change, &root->changes)
        if (!change->follows)
            return true;
    return root->fault != HELD_COMPARED;
}

void held_changes_drop_if_none(const char *workspace)
{
    static VEC(struct held_store *) opened; /* a store lasts as long as the process */
    struct held_store *store = xcalloc(1, sizeof(*store));
    struct error error;

    vec_push(&opened, store);
    bool is_idle = held_store_open(store, workspace, false) && held_store_try_lock(store) &&
                   held_store_is_alone(store) && held_store_add_others(store, &error) &&
                   held_changes_find(store, &store->review.scanner, NULL);
    scan_close(&store->review.scanner);
    vec_each (root, &store->roots)
        is_idle = is_idle && !held_changes_wait_in(root);
    if (is_idle && held_store_remove(store, NULL))
        file_remove_tree(AT_FDCWD, store->review.path);
    release_fd(&store->lock);
    release_fd(&store->boxes);
    release_fd(&store->review.folder);
}

/* A folder that is added or deleted is named only if it is empty. */
static bool is_worth_a_line(const struct held_root *root, const struct held_change *change)
{
    return (change->host_mode && change->copy_mode) ||
           change + 1 == root->changes.items + root->changes.count ||
           !path_within(change[1].path, change->path);
}

static struct held_item item_of(const struct held_change *change)
{
    return (struct held_item){
        .path = xstrdup(change->path),
        .verb = !change->host_mode   ? "added"
                : !change->copy_mode ? "deleted"
                                     : "modified",
        .folder = S_ISDIR(change->copy_mode ?: change->host_mode),
        .conflict = change->conflict,
        .digest = change->digest ^ change->copy_mode,
    };
}

void held_changes_list(struct held_store *store, const strings *paths, held_items *items)
{
    struct table listed = {0};

    store->review.changes.count = 0;
    vec_each (root, &store->roots) {
        vec_each (change, &root->changes) {
            if (change->follows ||
                !is_selected(paths, change->path, S_ISDIR(change->copy_mode) && !change->host_mode))
                continue;
            /* Runs that held a folder and one inside it may both have changed a path. */
            bool repeated = table_get_string(&listed, change->path);
            table_put_string(&listed, change->path, root);
            struct file_change file = {
                .layer = (unsigned)(root - store->roots.items),
                .path = change->path,
                .fate = repeated           ? FATE_PROTECTED
                        : change->conflict ? FATE_CONFLICTS
                                           : FATE_APPLIES,
                .old_mode = change->host_mode,
                .new_mode = change->copy_mode,
                .stamp = change->host_stamp,
                .changed = change->host_changed,
                .in_the_way = change->in_the_way,
                .version = change->copy_stamp,
                .shown = !repeated && is_worth_a_line(root, change),
            };
            vec_push(&store->review.changes, file);
            if (file.shown)
                vec_push(items, item_of(change));
        }
    }
    table_free(&listed, NULL);
}

const char *held_changes_fault(const struct held_root *root)
{
    return root->fault == HELD_TOO_LARGE
               ? "it or its held copy has over 20,000 entries, 100 levels or 256 MiB"
               : "a folder in it or in its held copy cannot be read";
}
