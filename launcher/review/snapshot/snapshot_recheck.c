/* SPDX-License-Identifier: MIT */
/* Nearly all of a large snapshot's time goes to these calls of stat(), so threads share them. */
#include "review/snapshot/snapshot_recheck.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "base/file.h"
#include "base/path_text.h"
#include "proto/file_change.h"

enum {
    ENTRIES_PER_THREAD = 2000, /* at least */
    MAX_THREADS = 4,
    BILLION = 1000000000,
};

struct share {
    const struct snapshot_entry *entries;
    size_t *results;
    size_t count;
    pthread_t thread;
    bool has_thread;
};

uint64_t snapshot_folder_time(const struct stat *info)
{
    return (uint64_t)info->st_ctim.tv_sec * BILLION + (uint64_t)info->st_ctim.tv_nsec;
}

/* The flags of what is ignored, and of git's own files, depend on more than the file itself. */
static bool stands_alone(const struct snapshot_entry *entry)
{
    return !(entry->flags & ~SNAPSHOT_KEPT) &&
           (!entry->git || string_after(entry->path + entry->git, "/objects"));
}

static void *check_share(void *context)
{
    const struct share *share = context;
    autoclose int folder = -1;
    char parent[PATH_MAX] = "";

    for (size_t i = 0; i < share->count; i++) {
        const struct snapshot_entry *entry = &share->entries[i];
        const char *name = path_name(entry->path);
        size_t length = (size_t)(name - entry->path);
        struct stat info;

        if (!stands_alone(entry) || length >= sizeof(parent))
            continue;
        if (parent[length] || memcmp(parent, entry->path, length) != 0) {
            memcpy(parent, entry->path, length);
            parent[length] = '\0';
            release_fd(&folder);
            folder = file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
        }
        share->results[i] = fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                            info.st_mode == entry->mode &&
                            (S_ISDIR(info.st_mode) ? snapshot_folder_time(&info) == entry->modified
                                                   : file_change_version(&info) == entry->version);
    }
    return NULL;
}

static size_t count_threads(size_t entries)
{
    size_t wanted = entries / ENTRIES_PER_THREAD;
    cpu_set_t usable;

    if (wanted < 2 || sched_getaffinity(0, sizeof(usable), &usable) < 0)
        return 1;
    if (wanted > (size_t)CPU_COUNT(&usable))
        wanted = (size_t)CPU_COUNT(&usable);
    return wanted < MAX_THREADS ? wanted : MAX_THREADS;
}

static void check_all(const struct snapshot_list *list, size_t *results)
{
    struct share shares[MAX_THREADS] = {0};
    size_t threads = count_threads(list->entries.count);

    for (size_t i = 0; i < threads; i++) {
        size_t first = list->entries.count * i / threads;

        shares[i].entries = list->entries.items + first;
        shares[i].results = results + first;
        shares[i].count = list->entries.count * (i + 1) / threads - first;
        shares[i].has_thread =
            i > 0 && pthread_create(&shares[i].thread, NULL, check_share, &shares[i]) == 0;
    }
    for (size_t i = 0; i < threads; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            check_share(&shares[i]);
    }
}

size_t *snapshot_recheck(const struct snapshot_list *list)
{
    const struct snapshot_entry *entries = list->entries.items;
    size_t count = list->entries.count;
    size_t *results = xcalloc(count + 1, sizeof(*results));

    if (count > 0)
        check_all(list, results);
    /* From the last on, each folder steps over its children, which have been counted. */
    for (size_t i = count; i-- > 0;) {
        if (!S_ISDIR(entries[i].mode))
            continue;
        size_t length = strlen(entries[i].path);
        for (size_t next = i + 1; results[i] && next < count &&
                                  strncmp(entries[next].path, entries[i].path, length) == 0 &&
                                  entries[next].path[length] == '/';
             next += results[next])
            results[i] = results[next] ? results[i] + results[next] : 0;
    }
    return results;
}
