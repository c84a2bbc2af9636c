/* SPDX-License-Identifier: MIT */
#include "review/review_changes.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

enum {
    START_LIMIT_MS = 5 * 60 * 1000,
    COMPARE_LIMIT_MS = 60 * 60 * 1000,
    MAX_REPLY_BYTES = INT32_MAX,
};

const struct review_layer *review_layer_of(const struct review *review,
                                           const struct file_change *change)
{
    return &review->layers.items[change->layer];
}

const char *review_name_of(const struct review *review, const struct file_change *change)
{
    return path_relative(change->path, review_layer_of(review, change)->root);
}

size_t review_changes_count(const struct review *review, bool withheld)
{
    size_t count = 0;

    vec_each (change, &review->changes)
        count += change->shown && (change->fate == FATE_PROTECTED) == withheld;
    return count;
}

/* A mark's last component may be a pattern. */
static bool is_beneath_mark(const char *path, const char *mark)
{
    const char *pattern = path_name(mark);
    size_t length = (size_t)(pattern - mark);

    return path_within(path, mark) ||
           (strchr(pattern, '*') && strncmp(path, mark, length) == 0 &&
            fnmatch(pattern, path + length, FNM_PATHNAME | FNM_LEADING_DIR) == 0);
}

/* As in the audit of a run without a review, what lies in node_modules does not count. */
static bool has_name_in_subfolder(const char *name, const char *pattern)
{
    for (const char *at = name; !string_after(at, "node_modules/") && (at = strchr(at, '/'));)
        if (fnmatch(pattern, ++at, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

/* A link on the way to a watched path counts too. */
static bool is_watched(const struct review *review, const struct file_change *change)
{
    vec_each (mark, &review->marks) {
        const char *pattern = string_after(mark->path, MARK_ANY_SUBFOLDER);

        if (mark->kind != MARK_WATCHED)
            continue;
        if (pattern ? change->part == PART_NONE &&
                          has_name_in_subfolder(review_name_of(review, change), pattern)
                    : is_beneath_mark(change->path, mark->path) ||
                          (S_ISLNK(change->new_mode) && path_within(mark->path, change->path)))
            return true;
    }
    return false;
}

/* git takes a folder of any name for a repository if it has a HEAD. This is asked once that is
 * applied. */
static bool steers_bare_repository(const struct file_change *change)
{
    const char *name = path_name(change->path);
    autofree char *folder = path_parent(change->path);
    bool is_hook = string_equal(path_name(folder), "hooks");

    if (!is_hook && !string_equal(name, "config") && !string_equal(name, "commondir"))
        return false;
    autofree char *top = is_hook ? path_parent(folder) : xstrdup(folder);
    autofree char *head = path_join(top, "HEAD");
    return path_exists(head) && !string_ends_with(name, ".sample");
}

bool review_runs_later(const struct review *review, const struct file_change *change)
{
    const char *name = path_name(change->path);

    if (change->fate == FATE_PROTECTED || !change->new_mode || S_ISDIR(change->new_mode))
        return false;
    if (is_watched(review, change))
        return true;
    if (change->part != PART_SHOWN)
        return string_equal(name, ".git") ||
               (change->part == PART_NONE && steers_bare_repository(change));
    return strstr(review_name_of(review, change), "hooks/") || string_equal(name, "commondir") ||
           change->has_command;
}

/* The scanner can read only beneath the folders that its first job brings. */
static void add_root(struct fdpass_fds *roots, const char *path)
{
    if (roots->count == FDPASS_MAX_FDS)
        die("--review: too many git folders lie outside the workspace");
    roots->fds[roots->count] = file_open_exact(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    if (roots->fds[roots->count++] < 0)
        die_errno("cannot open %s", path);
}

static void begin_job(struct review *review, struct scan_job job)
{
    autofree char *staging = review_store_staging_name(review);
    autotext struct text request = {0};
    /* Format 1 does not record whether an `apply` has begun. */
    bool resumed = review->format == 1 || review_store_has(review, REVIEW_APPLYING);

    record_add(
        &request, &review_request_record,
        &(struct review_request){review->path, staging, review->format, review->started, resumed});
    add_root(&job.fds, review->path);
    add_root(&job.fds, review->workspace);
    vec_each (layer, &review->layers) {
        record_add(&request, &layer_record, layer);
        if (!path_within(layer->root, review->workspace))
            add_root(&job.fds, layer->root);
    }
    vec_each (mark, &review->marks)
        record_add(&request, &mark_record, mark);
    job.request = &request;
    job.limit_bytes = MAX_REPLY_BYTES;
    scan_begin(&review->scanner, &job);
    fdpass_close_fds(&job.fds);
}

void review_changes_begin_start(struct review *review)
{
    begin_job(review, (struct scan_job){.type = SCANNER_REVIEW_START, .limit_ms = START_LIMIT_MS});
}

/* Waits for a job whose reply is one record; or dies. */
static void take_only_record(struct review *review, const struct record_type *type, void *record,
                             const char *path)
{
    if (!scan_wait(&review->scanner))
        die_because(&review->scanner.error, "cannot scan %s", path);
    struct reader reply = scan_reply(&review->scanner);
    if (!record_take(&reply, type, record) || !record_all_taken(&reply))
        die("cannot scan %s: the scanner's reply is malformed", path);
}

static void write_start(struct review *review, const struct text *start)
{
    if (!file_replace(review->folder, REVIEW_START, start, 0600))
        die_errno("--review: cannot write in %s", review->path);
    scan_close(&review->scanner);
}

void review_changes_store_start(struct review *review)
{
    struct review_list start;

    take_only_record(review, &review_list_record, &start, review->workspace);
    write_start(review, &start.bytes);
}

/* Copies the entries of `list` that are about the refs and indexes, or else all the others. */
static void copy_entries(struct text *to, const struct text *list, const char *git,
                         const char *common, bool of_git)
{
    for (size_t at = 0; at < list->length; at += strnlen(list->data + at, list->length - at) + 1) {
        autofree char *entry = xstrndup(list->data + at, list->length - at);
        const char *path = strchrnul(entry, '/');
        bool is_of_git = string_after(string_after(path, git) ?: "", "//") ||
                         string_after(string_after(path, common) ?: "", "//");

        if (is_of_git == of_git)
            text_add_bytes(to, entry, strlen(entry) + 1);
    }
}

void review_changes_restart_git(struct review *review, const char *git, const char *common)
{
    autotext struct text first = {0};
    autotext struct text merged = {0};
    struct review_list now;

    if (!file_read_exact(review->folder, REVIEW_START, REVIEW_MAX_LIST_BYTES, &first))
        return;
    review_changes_begin_start(review);
    take_only_record(review, &review_list_record, &now, review->workspace);
    copy_entries(&merged, &now.bytes, git, common, true);
    copy_entries(&merged, &first, git, common, false);
    write_start(review, &merged);
}

struct review_versions review_changes_read(struct review *review, const struct file_change *change)
{
    autotext struct text request = {0};
    struct review_versions versions;

    record_add(&request, &layer_record, review_layer_of(review, change));
    record_add(&request, &file_change_record, change);
    scan_begin(&review->scanner, &(struct scan_job){.type = SCANNER_REVIEW_READ,
                                                    .request = &request,
                                                    .limit_ms = COMPARE_LIMIT_MS,
                                                    .limit_bytes = MAX_REPLY_BYTES});
    take_only_record(review, &review_versions_record, &versions, change->path);
    return versions;
}

/* No device, socket or setuid bit is ever made on the host. */
static bool is_carried(mode_t mode)
{
    if (S_ISDIR(mode))
        return !(mode & (S_ISUID | S_ISGID));
    return !mode || ((S_ISREG(mode) || S_ISLNK(mode) || S_ISFIFO(mode)) &&
                     !(mode & ALLPERMS & ~ACCESSPERMS));
}

/* Whether the first `git` bytes of the path name a folder that is, or lies in, a git folder. */
static bool is_in_git_folder(const struct review_layer *layer, const struct file_change *change)
{
    size_t root = strlen(layer->root);
    const char *dot_git = strstr(change->path + root, "/.git/");

    if (change->git < root || change->git >= strlen(change->path) ||
        change->path[change->git] != '/')
        return false;
    return layer->is_git || (dot_git && dot_git < change->path + change->git);
}

/* Most parts are not shown, and a PART_REF_STORE brings its own bytes, so the name must fit. */
static bool fits_its_part(const struct review_layer *layer, const struct file_change *change)
{
    if (change->part == PART_NONE)
        return change->git == 0;
    if (!is_in_git_folder(layer, change))
        return false;
    const char *name = change->path + change->git + 1;

    if (change->part == PART_SHOWN || change->part == PART_REF)
        return true;
    if (change->part == PART_REF_STORE)
        return (!change->new_mode || S_ISREG(change->new_mode)) &&
               (string_after(name, "refs/") || string_after(name, "reftable/") ||
                string_equal(name, "packed-refs"));
    return change->part == git_part_of(name, change->new_mode ?: change->old_mode);
}

bool review_changes_admit(const struct review *review, struct file_change *change)
{
    if (change->layer >= review->layers.count)
        return false;
    const struct review_layer *layer = review_layer_of(review, change);
    autofree char *staging = review_store_staging_name(review);

    if (!path_within(change->path, layer->root) || string_equal(change->path, layer->root) ||
        !is_carried(change->new_mode) || !fits_its_part(layer, change))
        return false;
    if (marks_protect(&review->marks, change->path, change->new_mode) ||
        path_within(review_name_of(review, change), staging))
        change->fate = FATE_PROTECTED;
    return true;
}

static bool is_worth_a_line(const file_changes *list, const struct file_change *change)
{
    bool old_folder = S_ISDIR(change->old_mode);
    bool new_folder = S_ISDIR(change->new_mode);

    if (change->part == PART_REF_STORE)
        return change->fate != FATE_APPLIES;
    if (change->part > PART_REF)
        return change->fate == FATE_CONFLICTS;
    if (old_folder == new_folder || (change->old_mode && change->new_mode))
        return true;
    return change->fate == FATE_CONFLICTS ||
           (change->part == PART_NONE && (change + 1 == list->items + list->count ||
                                          !path_within(change[1].path, change->path)));
}

/*
 * A review that changes anything shows something: what is worth a line, else the index, else all.
 */
static void choose_shown(file_changes *list)
{
    bool any = false;

    for (int pass = 0; pass < 3 && !any; pass++) {
        vec_each (change, list) {
            change->shown =
                pass == 0 ? is_worth_a_line(list, change) : pass == 2 || change->part == PART_INDEX;
            any |= change->shown;
        }
    }
}

/* The reply lasts only until the next job, so the change gets copies. */
static void keep(struct review *review, struct file_change change)
{
    struct text contents = change.contents;

    change.path = xstrdup(change.path);
    change.tip = change.tip ? xstrdup(change.tip) : NULL;
    change.contents = (struct text){0};
    if (contents.length > 0)
        text_add_bytes(&change.contents, contents.data, contents.length);
    vec_push(&review->changes, change);
}

bool review_changes_find(struct review *review, bool (*is_interrupted)(uint64_t began))
{
    struct review_list base;
    bool admitted = true;

    review->scanner.mode = SCANNER_AS_OWNER;
    begin_job(review, (struct scan_job){.type = SCANNER_REVIEW_COMPARE,
                                        .limit_ms = COMPARE_LIMIT_MS,
                                        .is_interrupted = is_interrupted});
    if (!scan_wait(&review->scanner))
        return false;
    struct reader reply = scan_reply(&review->scanner);
    /* On a full disk, the next command works the base out again. */
    if (record_take(&reply, &review_list_record, &base) && review->locked)
        file_replace(review->folder, REVIEW_BASE, &base.bytes, 0600);
    for (struct file_change change = {0};
         admitted && record_take(&reply, &file_change_record, &change);)
        if ((admitted = review_changes_admit(review, &change)))
            keep(review, change);
    if (!admitted || !record_all_taken(&reply))
        return error_set(&review->scanner.error,
                         "the scanner returned a change that cannot be right");
    choose_shown(&review->changes);
    if (review_store_has(review, REVIEW_APPLIED)) {
        vec_each (change, &review->changes) {
            change->fate = FATE_PROTECTED;
            change->shown = true;
        }
    }
    return true;
}
