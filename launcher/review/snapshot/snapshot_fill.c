/* SPDX-License-Identifier: MIT */
#include "review/snapshot/snapshot_fill.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/path.h"
#include "review/snapshot/snapshot_contents.h"

enum {
    MAX_IGNORED_FILE_BYTES = 1 << 20,
    MAX_IGNORED_BYTES = 32 << 20,
    TINY_BYTES = 4096,
    /* A snapshot leaves this much of the disk, or a twentieth if that is less, for the run. */
    SPARE_BYTES = 256 << 20,
    SPARE_SHARE = 20,
    /* From either of these on, a snapshot says at once that it will take a while. */
    MANY_FILES = 2000,
    MANY_BYTES = 128 << 20,
    PROGRESS_MS = 1000,
    LATER_PROGRESS_MS = 3000,
    TURN_MS = 20,
};

/* When not everything fits, the earlier of these get their copies. */
enum priority {
    FOR_WORK,
    FOR_GIT,
    FOR_SETTINGS, /* ignored, and tiny or named with a dot */
    FOR_IGNORED,
    FOR_NOTHING,
};

struct task {
    struct snapshot_entry *entry;
    const struct snapshot_entry *earlier;
    enum priority priority;
};

static struct {
    VEC(struct task) tasks; /* the copies to make */
    size_t done;
    uint64_t bytes;
    uint64_t next_turn, next_report;
} fill;

static enum priority priority_of(const struct snapshot_entry *entry,
                                 const struct snapshot_entry *earlier, enum snapshot_moment moment)
{
    bool was_there = moment == SNAPSHOT_AT_END && earlier && S_ISREG(earlier->mode);
    bool was_kept = was_there && (earlier->flags & SNAPSHOT_KEPT);

    if (!S_ISREG(entry->mode) || !entry->size || (was_there && !was_kept))
        return FOR_NOTHING;
    if (entry->git)
        return FOR_GIT;
    if (was_kept || !(entry->flags & TREE_IGNORED))
        return entry->size <= SNAPSHOT_MAX_FILE_BYTES ? FOR_WORK : FOR_NOTHING;
    if (entry->size > MAX_IGNORED_FILE_BYTES)
        return FOR_NOTHING;
    return entry->size <= TINY_BYTES || *path_name(entry->path) == '.' ? FOR_SETTINGS : FOR_IGNORED;
}

static bool is_unchanged(const struct task *task)
{
    return task->earlier && task->earlier->version == task->entry->version &&
           (task->earlier->flags & (SNAPSHOT_KEPT | SNAPSHOT_RECENT)) == SNAPSHOT_KEPT;
}

static void plan_tasks(struct snapshot_list *list, const struct snapshot_list *earlier,
                       enum snapshot_moment moment)
{
    autofree struct task *all = xcalloc(list->entries.count + 1, sizeof(*all));
    uint64_t left = SNAPSHOT_MAX_BYTES;
    size_t cursor = 0;
    size_t count = 0;

    vec_each (entry, &list->entries) {
        const struct snapshot_entry *old = snapshot_list_next(earlier, &cursor, entry->path);

        all[count++] = (struct task){entry, old, priority_of(entry, old, moment)};
    }
    for (enum priority priority = 0; priority < FOR_NOTHING; priority++) {
        if (priority == FOR_SETTINGS && left > MAX_IGNORED_BYTES)
            left = MAX_IGNORED_BYTES;
        for (const struct task *task = all; task < all + count; task++) {
            if (task->priority != priority || snapshot_contents_room(task->entry->size) > left)
                continue;
            left -= snapshot_contents_room(task->entry->size);
            if (is_unchanged(task)) {
                snapshot_contents_share(task->entry, task->earlier);
            } else {
                vec_push(&fill.tasks, *task);
                fill.bytes += task->entry->size;
            }
        }
    }
}

static void keep_alive(void)
{
    uint64_t now = loop_now();

    if (now >= fill.next_report) {
        report("snapshot for `agentjail undo`: %zu of %zu files copied", fill.done,
               fill.tasks.count);
        fill.next_report = now + LATER_PROGRESS_MS;
    }
    if (now >= fill.next_turn) {
        loop_turn_urgent(-1, 0, 0);
        fill.next_turn = now + TURN_MS;
    }
}

static bool leaves_room(const struct snapshot_store *store)
{
    struct statvfs disk;

    if (fstatvfs(store->folder, &disk) < 0 || disk.f_blocks == 0)
        return true;
    uint64_t share = (uint64_t)disk.f_blocks * disk.f_frsize / SPARE_SHARE;
    errno = ENOSPC;
    return (uint64_t)disk.f_bavail * disk.f_frsize >= (share < SPARE_BYTES ? share : SPARE_BYTES);
}

static bool run_tasks(struct snapshot_store *store, bool (*is_interrupted)(uint64_t began),
                      struct error *error)
{
    uint64_t began = loop_now();
    uint64_t checked = store->added;

    fill.next_turn = began + TURN_MS;
    fill.next_report =
        fill.tasks.count >= MANY_FILES || fill.bytes >= MANY_BYTES ? began : began + PROGRESS_MS;
    vec_each (task, &fill.tasks) {
        keep_alive();
        if (is_interrupted && is_interrupted(began))
            return error_set(error, "it was interrupted");
        bool kept = snapshot_contents_keep(store, task->entry, task->earlier, keep_alive);
        if (kept && store->added - checked >= MAX_IGNORED_FILE_BYTES) {
            checked = store->added;
            kept = leaves_room(store);
        }
        if (!kept)
            return error_set(error, "cannot copy %s to %s: %s", task->entry->path, store->path,
                             strerror(errno));
        fill.done++;
    }
    return true;
}

/* The disk may be full, and the run needs the room. */
static void remove_new_copies(const struct snapshot_store *store)
{
    vec_each (task, &fill.tasks) {
        struct snapshot_entry *entry = task->entry;

        if (!entry->contents || (task->earlier && task->earlier->contents == entry->contents))
            continue;
        autofree char *name = snapshot_contents_name(entry);
        unlinkat(store->contents, name, 0);
        entry->contents = 0;
        entry->flags &= (uint16_t)~SNAPSHOT_KEPT;
    }
}

bool snapshot_fill(struct snapshot_store *store, struct snapshot_list *list,
                   const struct snapshot_list *earlier, enum snapshot_moment moment,
                   bool (*is_interrupted)(uint64_t began), struct error *error)
{
    plan_tasks(list, earlier, moment);
    bool filled = run_tasks(store, is_interrupted, error);

    if (!filled)
        remove_new_copies(store);
    free(fill.tasks.items);
    memset(&fill, 0, sizeof(fill));
    return filled;
}
