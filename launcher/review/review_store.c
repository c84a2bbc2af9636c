/* SPDX-License-Identifier: MIT */
#include "review/review_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "host/host.h"
#include "plan/review_plan.h"

#define RECORD "record"
#define FORMAT "agentjail-review "
#define GONE ".gone"

enum {
    MAX_RECORD_BYTES = 64 << 20,
    BILLION = 1000000000,
    ABANDONED_SECONDS = 600,
};

static struct review *new_review(const char *id)
{
    struct review *review = xcalloc(1, sizeof(*review));

    *review = (struct review){
        .id = xstrdup(id), .path = path_join(review_plan_store(), id), .folder = -1};
    return review;
}

struct review *review_store_create(const char *id, const char *workspace)
{
    struct review *review = new_review(id);

    review->workspace = xstrdup(workspace);
    review->format = REVIEW_FORMAT;
    clock_gettime(CLOCK_REALTIME, &review->started);
    review->folder = host_make_folder(review->path);
    if (review->folder < 0 || !review_store_lock(review))
        die_with_fix(error_of("--review: cannot create %s: %s", review->path, strerror(errno)),
                     "set XDG_STATE_HOME to a folder that you can write");
    return review;
}

void review_store_save(const struct review *review)
{
    autotext struct text record = {0};

    text_printf(&record, FORMAT "%u%cworkspace %s%cstarted %llu%c", review->format, 0,
                review->workspace, 0,
                (unsigned long long)review->started.tv_sec * BILLION +
                    (unsigned long long)review->started.tv_nsec,
                0);
    vec_each (layer, &review->layers)
        text_printf(&record, "layer %s%c", layer->root, 0);
    vec_each (mark, &review->marks)
        text_printf(&record, "mark %c%s%c", mark->kind, mark->path, 0);
    text_printf(&record, "end%c", 0);
    if (!file_replace(review->folder, RECORD, &record, 0600))
        die_errno("--review: cannot write in %s", review->path);
}

struct review_layer *review_store_add_layer(struct review *review, const char *root)
{
    struct review_layer layer = {
        .root = xstrdup(root),
        .upper_path = xasprintf("%s/%zu/" OVERLAY_UPPER, review->path, review->layers.count),
        .is_git = !string_equal(root, review->workspace),
        .host = -1,
        .upper = -1,
    };

    vec_push(&review->layers, layer);
    return &review->layers.items[review->layers.count - 1];
}

char *review_store_staging_name(const struct review *review)
{
    return xasprintf(".agentjail-apply-%s", review->id);
}

char *review_store_layer_path(const struct review *review, const struct review_layer *layer)
{
    return xasprintf("%s/%td", review->path, layer - review->layers.items);
}

bool review_store_make_way(int root, const char *path)
{
    const char *slash = strchr(path, '/');

    if (!slash)
        return true;
    autofree char *name = xstrndup(path, (size_t)(slash - path));
    autoclose int folder = mkdirat(root, name, 0777) < 0 && errno != EEXIST
                               ? -1
                               : file_open_exact(root, name, O_PATH | O_DIRECTORY, 0);
    return folder >= 0 && review_store_make_way(folder, slash + 1);
}

/* A field that this release does not know is passed over. */
static void parse_field(struct review *review, const char *field)
{
    const char *value;
    uint64_t number;

    if ((value = string_after(field, "workspace ")) && *value == '/' && !review->workspace)
        review->workspace = xstrdup(value);
    else if ((value = string_after(field, "started ")) &&
             string_to_number(value, INT64_MAX, &number))
        review->started = (struct timespec){(time_t)(number / BILLION), (long)(number % BILLION)};
    else if ((value = string_after(field, "layer ")) && *value == '/')
        review_store_add_layer(review, value);
    else if ((value = string_after(field, "mark ")) && *value && value[1] == '/')
        vec_push(&review->marks, (struct mark){*value, xstrdup(value + 1)});
}

/* NULL for what is not a review, or not yet one. */
static struct review *load(int store, const char *name)
{
    autofree char *file = xasprintf("%s/" RECORD, name);
    autotext struct text record = {0};
    bool whole = false;

    if (strchr(name, '.') || (!file_read_exact(store, file, MAX_RECORD_BYTES, &record) &&
                              (errno == ENOENT || errno == ENOTDIR)))
        return NULL;
    struct review *review = new_review(name);
    for (size_t at = 0; at < record.length; at += strlen(record.data + at) + 1) {
        parse_field(review, record.data + at);
        whole = string_equal(record.data + at, "end");
    }
    const char *format = string_after(text_string(&record), FORMAT);
    uint64_t number = 0;
    if (format && !string_to_number(format, REVIEW_FORMAT, &number))
        review->fault = "a later release of agentjail made it";
    else if (!number || !whole || !review->workspace || !review->layers.count ||
             !review->started.tv_sec)
        review->fault = "its record is damaged or unreadable";
    review->format = (unsigned)number;
    return review;
}

reviews review_store_list(void)
{
    autodir DIR *store = host_list(review_plan_store(), HOST_CONTAINED);
    reviews found = {0};

    if (!store && errno != ENOENT)
        die_errno("cannot list the reviews in %s", review_plan_store());
    for (const struct dirent *entry; store && (entry = file_next_entry(store));) {
        struct review *review = load(dirfd(store), entry->d_name);
        if (review)
            vec_push(&found, review);
    }
    return found;
}

bool review_store_lock(struct review *review)
{
    if (review->folder < 0)
        review->folder = file_open_exact(AT_FDCWD, review->path, O_RDONLY | O_DIRECTORY, 0);
    /* Whoever held the lock may have deleted it. */
    review->locked = review->folder >= 0 && flock(review->folder, LOCK_EX | LOCK_NB) == 0 &&
                     path_exists(review->path);
    return review->locked;
}

void review_store_unlock(struct review *review)
{
    review->locked = false;
    flock(review->folder, LOCK_UN);
}

void review_store_open_layers(struct review *review)
{
    if (review->fault)
        die_with_fix(
            error_of("cannot read the review %s: %s; what the box wrote is in %s/0/" OVERLAY_UPPER,
                     review->id, review->fault, review->path),
            "copy what you need, then `agentjail discard %s`", review->id);
    vec_each (layer, &review->layers) {
        layer->upper = file_open_exact(AT_FDCWD, layer->upper_path, O_PATH | O_DIRECTORY, 0);
        if (layer->upper < 0)
            die_errno("cannot open %s", layer->upper_path);
        layer->host = file_open_exact(AT_FDCWD, layer->root, O_PATH | O_DIRECTORY, 0);
        if (layer->host < 0)
            die_with_fix(error_of("cannot open %s, where the run %s worked: %s", layer->root,
                                  review->id,
                                  errno == ELOOP ? "it is now a symlink" : strerror(errno)),
                         "put that folder back, or `agentjail discard %s`", review->id);
    }
}

/* Half of a review must never pass for all of it. */
bool review_store_remove(const struct review *review)
{
    autofree char *gone = xasprintf("%s" GONE, review->path);

    if (rename(review->path, gone) == 0)
        return file_remove_tree(AT_FDCWD, gone);
    /* A new name may need room on a full disk. Without its record, the folder is no review. */
    return (errno == ENOSPC || errno == EDQUOT) && unlinkat(review->folder, RECORD, 0) == 0 &&
           file_remove_tree(AT_FDCWD, review->path);
}

bool review_store_set(const struct review *review, const char *flag, bool on)
{
    autofree char *path = path_join(review->path, flag);

    if (!on)
        return unlink(path) == 0;
    return mknod(path, S_IFREG | 0600, 0) == 0 || errno == EEXIST;
}

bool review_store_has(const struct review *review, const char *flag)
{
    autofree char *path = path_join(review->path, flag);

    return path_exists(path);
}

static bool is_debris(int store, const char *name)
{
    autofree char *record = xasprintf("%s/" RECORD, name);
    struct stat info;

    return string_ends_with(name, GONE) ||
           (faccessat(store, record, F_OK, 0) < 0 && errno == ENOENT &&
            fstatat(store, name, &info, 0) == 0 && info.st_mtime < time(NULL) - ABANDONED_SECONDS);
}

/* The script that started a parallel review may be just about to apply it, by its id. */
static void replace_if_empty(struct review *review, const struct review *latest)
{
    autofree char *flag = path_join(review->path, REVIEW_EMPTY);
    struct stat info;

    if (lstat(flag, &info) < 0)
        return;
    if (review_is_recent(latest->started, info.st_mtim))
        review_store_set(review, REVIEW_PASSED, true);
    else if (review_store_lock(review))
        review_store_remove(review);
}

void review_store_tidy(const struct review *latest)
{
    static reviews all;
    autodir DIR *store = host_list(review_plan_store(), HOST_CONTAINED);

    for (const struct dirent *entry; store && (entry = file_next_entry(store));) {
        autoclose int folder = is_debris(dirfd(store), entry->d_name)
                                   ? file_open_exact(dirfd(store), entry->d_name, O_DIRECTORY, 0)
                                   : -1;
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0)
            file_remove_tree(dirfd(store), entry->d_name);
    }
    all = review_store_list();
    vec_each (review, &all) {
        if (!string_equal((*review)->id, latest->id) &&
            string_equal((*review)->workspace, latest->workspace))
            replace_if_empty(*review, latest);
        release_fd(&(*review)->folder);
    }
}
