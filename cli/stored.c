/* SPDX-License-Identifier: MIT */
#include "cli/stored.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "host/host.h"
#include "host/places.h"
#include "host/workspace_states.h"
#include "plan/held_plan.h"
#include "plan/held_scope.h"
#include "plan/home.h"
#include "policy/history.h"
#include "review/review_store.h"
#include "review/snapshot/snapshot_prune.h"
#include "tools/log/runs.h"

enum {
    MAX_DEPTH = 256,
    STAT_BLOCK_BYTES = 512,
    BILLION = 1000000000,
    LOCK_MS = 10000,
    KIB = 1024,
};

/* A box wrote much of this, so no symlink is followed. What cannot be read does not count. */
static void add_up(int parent, const char *name, unsigned depth, struct stored *item,
                   struct table *linked)
{
    struct stat info;

    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (!S_ISDIR(info.st_mode) && info.st_nlink > 1) {
        if (table_get(linked, &info.st_ino, sizeof(info.st_ino)))
            return;
        table_put(linked, &info.st_ino, sizeof(info.st_ino), item);
    }
    item->bytes += (uint64_t)info.st_blocks * STAT_BLOCK_BYTES;
    if (info.st_ctime > item->changed)
        item->changed = info.st_ctime;
    autodir DIR *folder =
        S_ISDIR(info.st_mode) && depth < MAX_DEPTH ? file_open_folder(parent, name) : NULL;
    for (const struct dirent *entry; folder && (entry = file_next_entry(folder));)
        add_up(dirfd(folder), entry->d_name, depth + 1, item, linked);
}

static void measure(struct stored *item, const char *path)
{
    struct table linked = {0};

    add_up(AT_FDCWD, path, 0, item, &linked);
    table_free(&linked, NULL);
}

static struct stored *add(stored_list *list, enum stored_kind kind, const char *workspace,
                          const char *name, const char *path)
{
    struct stored item = {kind, workspace, name ? xstrdup(name) : NULL, .path = xstrdup(path)};

    measure(&item, path);
    vec_push(list, item);
    return &list->items[list->count - 1];
}

static void add_homes(stored_list *list, const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);
    autofree char *spelled = path_join(state, HOME_KEPT_FOLDER);
    autofree char *path = host_state_path(spelled);
    autodir DIR *homes = host_list(path, HOST_CONTAINED);

    for (const struct dirent *entry; homes && (entry = file_next_entry(homes));) {
        autofree char *home = path_join(path, entry->d_name);

        add(list, STORED_HOME, workspace, entry->d_name, home);
    }
}

static void add_held_by_reviews(stored_list *list, const char *workspace)
{
    strings ids = held_scope_list(workspace);

    vec_each (id, &ids) {
        autofree char *held = held_scope_path(workspace, *id, HELD_STORE);
        autofree char *folder = path_parent(held);

        add(list, STORED_HELD, workspace, *id, folder);
    }
    strings_free(&ids);
}

static void add_snapshots(stored_list *list, const char *workspace)
{
    autostore struct snapshot_store store = {0};
    snapshot_records records = {0};

    if (!snapshot_store_open(&store, workspace, false))
        return;
    snapshot_store_records(&store, &records);
    if (records.count == 0 && !snapshot_record_has(&store, NULL, SNAPSHOT_LATEST) &&
        snapshot_store_lock(&store, SNAPSHOT_TO_ADD, 0) && store.added == 0)
        return;
    struct stored *item = add(list, STORED_SNAPSHOTS, workspace, NULL, store.path);
    vec_each (record, &records) {
        struct stored_run run = {.is_undo = record->kind != SNAPSHOT_OF_RUN,
                                 .started = (time_t)(record->started / BILLION)};

        string_copy(run.id, sizeof(run.id), record->id);
        vec_push(&item->runs, run);
    }
    free(records.items);
}

static void add_logs(stored_list *list)
{
    static run_records runs;
    struct table by_place = {0};
    autofree char *folder = host_state_path(history_folder());

    if (!runs.items)
        runs = runs_list("");
    autofree struct stored *groups = xcalloc(runs.count + 1, sizeof(*groups));
    vec_each (run, &runs) {
        struct stored *group = table_get_string(&by_place, run->workspace ?: "");

        if (!group) {
            group = &groups[by_place.count];
            *group = (struct stored){STORED_LOGS, run->workspace, .path = xstrdup(folder)};
            table_put_string(&by_place, run->workspace ?: "", group);
        }
        autofree char *log = xasprintf("%s/%s" HISTORY_LOG, folder, run->id);
        autofree char *link = xasprintf("%s/%s" HISTORY_LINK, folder, run->id);
        measure(group, log);
        measure(group, link);
        group->count++;
    }
    for (size_t i = 0; i < by_place.count; i++)
        vec_push(list, groups[i]);
    table_free(&by_place, NULL);
}

static int by_workspace(const void *first, const void *second)
{
    const struct stored *a = first, *b = second;

    return strcmp(a->workspace ?: "", b->workspace ?: "") ?: (int)a->kind - (int)b->kind ?: strcmp(a->name ?: "", b->name ?: "");
}

static stored_list sorted(stored_list list)
{
    if (list.count > 1)
        qsort(list.items, list.count, sizeof(*list.items), by_workspace);
    return list;
}

stored_list stored_find(void)
{
    static strings workspaces;
    static reviews pending;
    stored_list list = {0};

    if (!workspaces.items && !pending.items) {
        workspaces = workspace_states_list();
        pending = review_store_list();
    }
    vec_each (workspace, &workspaces) {
        autofree char *held = held_plan_store(*workspace);

        add_homes(&list, *workspace);
        if (path_exists(held))
            add(&list, STORED_HELD, *workspace, NULL, held);
        add_held_by_reviews(&list, *workspace);
        add_snapshots(&list, *workspace);
    }
    vec_each (review, &pending)
        add(&list, STORED_REVIEW, (*review)->workspace, (*review)->id, (*review)->path);
    add_logs(&list);
    return sorted(list);
}

stored_list stored_find_homes(const char *workspace)
{
    stored_list list = {0};

    add_homes(&list, workspace);
    return sorted(list);
}

bool stored_is_orphan(const char *workspace)
{
    autowalk struct path_walk walk = path_walk(workspace);

    if (!walk.missing || walk.error != ENOENT)
        return false;
    if (path_within(walk.missing, places_real_home()))
        return true;
    /* Disks come and go in these places, and elsewhere leave an empty mount point. */
    static const char *const mounts[] = {"/media", "/mnt", "/run/media", "/net"};
    for (size_t i = 0; i < ARRAY_LEN(mounts); i++)
        if (path_within(walk.missing, mounts[i]))
            return false;
    return string_equal(walk.missing, walk.path);
}

bool stored_prune_snapshots(const char *workspace)
{
    autostore struct snapshot_store store = {0};

    if (!snapshot_store_open(&store, workspace, false) ||
        !snapshot_store_lock(&store, SNAPSHOT_TO_CHANGE, LOCK_MS))
        return false;
    return stored_is_orphan(workspace) ? snapshot_prune_all(&store) : snapshot_prune(&store);
}

char *stored_size_text(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes / KIB;
    size_t unit = 0;

    for (; size >= KIB && unit + 1 < ARRAY_LEN(units); unit++)
        size /= KIB;
    return xasprintf("%.*f %s", unit > 0, size, units[unit]);
}
