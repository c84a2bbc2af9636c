/* SPDX-License-Identifier: MIT */
#include "supervisor/secrets/mask_sync.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/mask_edit.h"
#include "plan/mask_plan.h"
#include "supervisor/events/emit.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/notify.h"

enum {
    SETTLE_MS = 100,
    POLL_MS = 500, /* where changes are not announced, or a writer is in the way */
    LOCK_TRIES = 100,
    LOCK_PAUSE_MS = 20,
};

struct pair {
    const struct masked_file *file;
    struct text base; /* the copy as it was when the two last agreed */
    struct stat real; /* the files at the last look; zero before it */
    struct stat boxed;
    int watches[2];
    bool was_written;
    strings kept; /* the names of tokens that the box removed */
};

static struct {
    const struct plan *plan;
    int run_dir;
    VEC(struct pair) pairs;
    struct scan scanner;
    struct timer due;
    bool is_due;
    bool is_final;
} syncing;

static bool is_same(const struct text *a, const struct text *b)
{
    return a->length == b->length && memcmp(text_string(a), text_string(b), a->length) == 0;
}

static const char *copy_name(const struct pair *pair)
{
    return path_relative(pair->file->copy, PLAN_RUN_DIR);
}

/* The box owns its copy, and may have closed it. */
static int open_copy(const struct pair *pair, int flags)
{
    identity_as_box(true);
    int fd = file_open_exact(syncing.run_dir, copy_name(pair), flags | O_NONBLOCK, 0);
    if (fd < 0 && errno == EACCES && fchmodat(syncing.run_dir, copy_name(pair), 0600, 0) == 0)
        fd = file_open_exact(syncing.run_dir, copy_name(pair), flags | O_NONBLOCK, 0);
    identity_as_box(false);
    return fd;
}

/* The scanner works between a file's reading and its writing, and meanwhile someone may edit it. */
static bool has_moved_on(int fd, const struct text *seen)
{
    autotext struct text now = {0};

    return fd >= 0 && !(file_read_regular(fd, MASK_MAX_DOTENV_BYTES, &now) && is_same(&now, seen));
}

/* The new end is written first, so that a full disk leaves the old contents whole. */
static bool overwrite(int fd, size_t old_length, const struct text *contents)
{
    size_t shared = old_length < contents->length ? old_length : contents->length;

    if (fd < 0 || lseek(fd, (off_t)shared, SEEK_SET) < 0)
        return false;
    if (!file_write_all(fd, text_string(contents) + shared, contents->length - shared)) {
        int cause = errno;
        (void)!ftruncate(fd, (off_t)old_length);
        errno = cause;
        return false;
    }
    return lseek(fd, 0, SEEK_SET) == 0 && file_write_all(fd, text_string(contents), shared) &&
           ftruncate(fd, (off_t)contents->length) == 0 && fsync(fd) == 0;
}

/* An edit that would lose a value `waits` for the end, since the box may be halfway through it. */
static bool write_real(struct pair *pair, const struct mask_job *job, const struct text *old,
                       const struct text *merged, bool *waits, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings lost = {0};
    autotext struct text real = {0};

    if (!mask_edit_restore(job, merged, &real, error) ||
        !mask_edit_keep_lost(job, old, &real, &lost, error))
        return false;
    *waits = lost.count > 0 && !syncing.is_final;
    if (*waits || is_same(&real, old))
        return true;
    autoclose int fd = file_open_exact(AT_FDCWD, job->path, O_RDWR | O_NONBLOCK, 0);
    *waits = has_moved_on(fd, old);
    if (*waits)
        return !syncing.is_final || error_set(error, "the file was changed at the same moment");
    if (!overwrite(fd, old->length, &real))
        return error_set(error, "%s", strerror(errno));
    pair->was_written = true;
    vec_each (name, &lost)
        vec_push(&pair->kept, take_memory(name));
    return true;
}

static bool carry(struct pair *pair, const struct text *boxed, const struct text *real,
                  struct error *error)
{
    struct mask_job job = {syncing.plan->policy, &syncing.scanner, pair->file->path,
                           TOKEN_FILE_DOTENV, &pair->base};
    autotext struct text theirs = {0};
    autotext struct text merged = {0};
    bool is_edited = !is_same(boxed, &pair->base);
    bool waits = false;
    size_t known = mask_list()->count;

    if (!mask_text(&job, real, &theirs, &(bool){false}, error))
        return false;
    for (size_t i = known; i < mask_list()->count && !syncing.is_final; i++)
        if (mask_list()->items[i]->fate == MASK_WITHHELD)
            event_trouble(
                "%s was added during the run, so its placeholder works only from the next run on",
                mask_list()->items[i]->name);
    if (is_edited && !is_same(&theirs, &pair->base))
        mask_edit_merge(&pair->base, boxed, &theirs, &merged);
    else
        text_add_bytes(&merged, text_string(is_edited ? boxed : &theirs),
                       is_edited ? boxed->length : theirs.length);
    if (is_edited && !write_real(pair, &job, real, &merged, &waits, error))
        return false;
    if (waits || syncing.is_final)
        return true;
    autoclose int copy = is_same(&merged, boxed) ? -1 : open_copy(pair, O_RDWR);
    /* The next look merges a newer edit, which builds on the version that has just been carried. */
    const struct text *base = has_moved_on(copy, boxed) ? boxed : &merged;
    if (!is_same(base, boxed) && !overwrite(copy, boxed->length, base))
        return error_set(error, "%s", strerror(errno));
    text_clear(&pair->base);
    text_add_bytes(&pair->base, text_string(base), base->length);
    return true;
}

/* Another box of the workspace writes the same file. */
static bool lock(int fd)
{
    for (unsigned tries = 1; flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; tries++) {
        if (!syncing.is_final || tries == LOCK_TRIES)
            return false;
        loop_turn_urgent(-1, 0, LOCK_PAUSE_MS);
    }
    return true;
}

/* file_has_writer() takes a lease, which would hold up our own write. */
static bool is_being_written(int fd)
{
    bool busy = fd >= 0 && file_has_writer(fd);

    fcntl(fd, F_SETLEASE, F_UNLCK);
    return busy;
}

static bool is_unchanged(int fd, struct stat *known)
{
    struct stat before = *known;

    return fstat(fd, known) == 0 && before.st_ino == known->st_ino &&
           before.st_size == known->st_size &&
           memcmp(&before.st_ctim, &known->st_ctim, sizeof(before.st_ctim)) == 0;
}

/* Keeps an edit that could not be carried. It holds only placeholders. */
static void set_aside(const struct pair *pair, const struct text *boxed, const struct error *cause)
{
    const char *workspace = syncing.plan->policy->workspace;
    autofree char *state = places_workspace_state(workspace);
    autofree char *name =
        xasprintf("edit-%s-%s", syncing.plan->run_id, path_name(pair->file->copy));
    autofree char *shown = places_abbreviate(pair->file->path, workspace);
    autoclose int folder = boxed->length > 0 ? host_make_folder(state) : -1;
    struct error what = error_of("the box's edit of %s was not saved: %s", shown, cause->what);

    if (folder >= 0 && file_replace(folder, name, boxed, 0600))
        report_with_fix(what, "its version, with placeholders, is in %s/%s", state, name);
    else
        report_error(&what);
}

/* False if it should be tried again soon. Other failures wait for the next change, or the end. */
static bool look_at(struct pair *pair)
{
    autoclose int copy = open_copy(pair, O_RDONLY);
    autoclose int file =
        file_open_exact(AT_FDCWD, pair->file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct error error = error_of("%s", strerror(errno));
    autotext struct text real = {0};
    autotext struct text boxed = {0};

    if (!syncing.is_final) {
        if (is_being_written(copy) || is_being_written(file) || !lock(file))
            return false;
        bool copy_is_unchanged = is_unchanged(copy, &pair->boxed);
        if (is_unchanged(file, &pair->real) && copy_is_unchanged)
            return true;
    }
    bool has_copy = file_read_regular(copy, MASK_MAX_DOTENV_BYTES, &boxed);
    if (has_copy && syncing.is_final && is_same(&boxed, &pair->base))
        return true;
    if (!has_copy ||
        (file >= 0 && !(lock(file) && file_read_regular(file, MASK_MAX_DOTENV_BYTES, &real))))
        error_set(&error, "%s", strerror(errno));
    else if (file >= 0 && carry(pair, &boxed, &real, &error))
        return true;
    if (syncing.is_final)
        set_aside(pair, &boxed, &error);
    return true;
}

static void look_after(uint64_t milliseconds)
{
    if (syncing.plan && !syncing.is_due)
        loop_after(&syncing.due, milliseconds);
    syncing.is_due = true;
}

static void on_change(void)
{
    look_after(SETTLE_MS);
}

static bool watch(struct pair *pair)
{
    identity_as_box(true);
    bool watches_copy = notify_once(&pair->watches[0], syncing.run_dir, copy_name(pair));
    identity_as_box(false);
    return notify_once(&pair->watches[1], AT_FDCWD, pair->file->path) && watches_copy;
}

static void on_due(struct timer *timer)
{
    bool is_quiet = true;

    (void)timer;
    syncing.is_due = false;
    vec_each (pair, &syncing.pairs) {
        is_quiet &= watch(pair);
        is_quiet &= look_at(pair);
    }
    scan_close(&syncing.scanner);
    if (!is_quiet)
        look_after(POLL_MS);
}

/* What the box copies from a private file is then private too, since it may hold passwords. */
static void copy_mode(const struct pair *pair)
{
    autoclose int copy = open_copy(pair, O_RDONLY);
    struct stat real;

    if (stat(pair->file->path, &real) < 0)
        return;
    identity_as_box(true);
    fchmod(copy, (real.st_mode & 0777) | 0600);
    identity_as_box(false);
}

void mask_sync_start(const struct plan *plan, int run_dir)
{
    mask_plan_remember(plan);
    syncing.run_dir = run_dir;
    vec_each (file, mask_plan_files()) {
        struct pair pair = {file, .watches = {-1, -1}};

        if (file->copy)
            copy_mode(&pair);
        if (!file->editable)
            continue;
        text_add_bytes(&pair.base, file->contents.data, file->contents.length);
        vec_push(&syncing.pairs, pair);
    }
    if (syncing.pairs.count == 0)
        return;
    syncing.plan = plan;
    syncing.due.fire = on_due;
    notify_start(on_change);
    on_change();
}

void mask_sync_finish(void)
{
    if (!syncing.plan || syncing.is_final)
        return;
    syncing.is_final = syncing.is_due = true;
    loop_cancel(&syncing.due);
    vec_each (pair, &syncing.pairs) {
        autofree char *shown = places_abbreviate(pair->file->path, syncing.plan->policy->workspace);

        release_fd(&pair->watches[0]);
        release_fd(&pair->watches[1]);
        look_at(pair);
        if (pair->was_written)
            findings_add(pair->file->path, "changed", "changed while the box ran");
        vec_each (name, &pair->kept)
            report_with_fix(
                error_of(
                    "the box removed or altered %s in %s, so its line is kept there as a comment",
                    *name, shown),
                "delete the comment if you no longer need that token");
    }
    scan_close(&syncing.scanner);
}
