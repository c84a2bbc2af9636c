/* SPDX-License-Identifier: MIT */
/*
 * First every new file is written, under a number, into a staging folder at the top of its layer,
 * so that a full disk changes nothing. Then each is renamed into place, so that a name always holds
 * the old file or the new. A new scan lists what is left to do, so no journal is needed.
 * Refs move last, when their objects are there.
 */
#include "review/review_apply.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "review/review_changes.h"

enum {
    /* With more changes than this, one sync of the file system is quicker than one for each. */
    FEW_CHANGES = 200,
    BILLION = 1000000000,
};

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static struct {
    const struct review *review;
    const file_changes *list;
    bool begun; /* something on the host has changed */
    bool resumed;
} apply;

static const struct review_layer *layer_of(const struct file_change *change)
{
    return review_layer_of(apply.review, change);
}

static _Noreturn void stop(const struct file_change *change, const char *cause)
{
    autofree char *usual = xasprintf("`agentjail apply %s`", apply.review->id);

    die_with_fix(error_of("cannot apply %s: %s; %s", review_name_of(apply.review, change), cause,
                          apply.begun || apply.resumed
                              ? "some changes are applied, and none is lost"
                              : "nothing was applied"),
                 "mend that, and run %s again", apply.review->command ?: usual);
}

static int must(const struct file_change *change, int result)
{
    if (result < 0)
        stop(change, strerror(errno));
    return result;
}

void review_apply_tidy(const struct review *review)
{
    autofree char *name = review_store_staging_name(review);

    vec_each (layer, &review->layers) {
        autoclose int root = file_open_exact(AT_FDCWD, layer->root, O_PATH | O_DIRECTORY, 0);
        if (root >= 0)
            file_remove_tree(root, name);
    }
}

static void tidy(void)
{
    review_apply_tidy(apply.review);
}

static void back_out(void)
{
    tidy();
    if (!apply.begun && !apply.resumed)
        review_store_set(apply.review, REVIEW_APPLYING, false);
}

static int open_parent(int root, const struct file_change *change)
{
    autofree char *parent = path_parent(change->path);

    if (string_equal(change->path, layer_of(change)->root))
        return file_open_exact(root, "..", O_PATH | O_DIRECTORY, 0);
    return file_open_exact(root, path_relative(parent, layer_of(change)->root),
                           O_PATH | O_DIRECTORY, 0);
}

static int open_staging(const struct file_change *change)
{
    autofree char *name = review_store_staging_name(apply.review);
    int folder = file_open_exact(layer_of(change)->host, name, O_PATH | O_DIRECTORY, 0);

    if (folder >= 0)
        return folder;
    must(change, mkdirat(layer_of(change)->host, name, 0700));
    return must(change, file_open_exact(layer_of(change)->host, name, O_PATH | O_DIRECTORY, 0));
}

static char *staged_name(const struct file_change *change)
{
    return xasprintf("%td", change - apply.list->items);
}

static void check_interruption(void)
{
    sigset_t pending;

    sigpending(&pending);
    for (size_t i = 0; !apply.begun && i < ARRAY_LEN(interruptions); i++)
        if (sigismember(&pending, interruptions[i]) == 1)
            die("interrupted; nothing %swas applied", apply.resumed ? "more " : "");
}

/* Holes stay holes, or a box could fill the disk at no cost. */
static void copy_bytes(const struct file_change *change, int from, int to, off_t size)
{
    static char block[1 << 18];
    int count;

    for (off_t at = 0;
         (count = must(change, (int)file_read_data(from, &at, block, sizeof(block)))) > 0;
         at += count) {
        if (lseek(to, at, SEEK_SET) < 0 || !file_write_all(to, block, (size_t)count))
            stop(change, strerror(errno));
        check_interruption();
    }
    must(change, ftruncate(to, size));
}

/* Writes a file of git's that neither side has. It is as open to others as the git folder is. */
static void write_contents(const struct file_change *change, int folder, const char *name)
{
    autofree char *git = xstrndup(change->path, change->git);
    autoclose int to =
        must(change, file_open_exact(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    struct stat info;

    must(change, stat(git, &info));
    must(change, fchmod(to, (change->old_mode ?: info.st_mode) & 0666));
    must(change,
         file_write_all(to, change->contents.data, change->contents.length) ? fsync(to) : -1);
}

static void make_pipe(const struct file_change *change, int folder, const char *name)
{
    mode_t mask = umask(0);

    must(change, mknodat(folder, name, change->new_mode, 0));
    umask(mask);
}

/* A file that comes back is new to `make`, unless it is given a time. */
static void copy_stored(const struct file_change *change, int folder, const char *name,
                        bool durable)
{
    struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {(time_t)(change->stored_time / BILLION), (long)(change->stored_time % BILLION)}};
    struct stat info;

    if (S_ISLNK(change->new_mode)) {
        must(change, symlinkat(change->stored, folder, name));
        return;
    }
    if (S_ISFIFO(change->new_mode)) {
        make_pipe(change, folder, name);
        return;
    }
    autoclose int to =
        must(change, file_open_exact(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    if (*change->stored) {
        autoclose int from =
            must(change, file_open_exact(layer_of(change)->upper, change->stored, O_RDONLY, 0));

        must(change, fstat(from, &info));
        copy_bytes(change, from, to, info.st_size);
    }
    must(change, fchmod(to, change->new_mode & ALLPERMS & ~(mode_t)(S_ISUID | S_ISGID)));
    must(change, change->stored_time ? futimens(to, times) : 0);
    must(change, durable ? fsync(to) : 0);
}

/* Makes the box's version as `name` in `folder`. Its time is kept, for `make`. */
static void copy(const struct file_change *change, int folder, const char *name, bool durable)
{
    if (change->part == PART_REF_STORE) {
        write_contents(change, folder, name);
        return;
    }
    if (change->stored) {
        copy_stored(change, folder, name, durable);
        return;
    }
    autoclose int parent = must(change, open_parent(layer_of(change)->upper, change));
    const char *source = path_name(change->path);
    char target[PATH_MAX + 1] = "";
    struct stat info;

    must(change, fstatat(parent, source, &info, AT_SYMLINK_NOFOLLOW));
    if (S_ISLNK(change->new_mode)) {
        must(change, (int)readlinkat(parent, source, target, PATH_MAX));
        must(change, symlinkat(target, folder, name));
    } else if (S_ISFIFO(change->new_mode)) {
        make_pipe(change, folder, name);
    } else {
        autoclose int from = must(change, file_open_exact(parent, source, O_NONBLOCK, 0));
        autoclose int to =
            must(change, file_open_exact(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600));

        copy_bytes(change, from, to, info.st_size);
        must(change, fchmod(to, change->new_mode & ACCESSPERMS));
        must(change, futimens(to, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, info.st_mtim}));
        must(change, durable ? fsync(to) : 0);
    }
    if (change->version && (fstatat(parent, source, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
                            file_change_version(&info) != change->version))
        stop(change, "a box changed it just now");
}

static bool brings_file(const struct file_change *change)
{
    return change->new_mode && !S_ISDIR(change->new_mode);
}

static bool is_few(void)
{
    return apply.list->count <= FEW_CHANGES;
}

/* git would rename its own new version over this one. */
static void check_git_lock(const struct file_change *change)
{
    autofree char *lock = xasprintf("%s.lock", change->path);

    if ((change->part == PART_REF_STORE || change->part == PART_INDEX) && path_exists(lock))
        stop(change, "git is at work on it, or was killed and left its .lock file");
}

static void prepare(const struct file_change *change)
{
    autoclose int parent = open_parent(layer_of(change)->host, change);

    check_interruption();
    check_git_lock(change);
    /* A folder that is not there yet is an earlier change, whose own parent has been checked. */
    if (parent >= 0 && !(S_ISDIR(change->old_mode) && S_ISDIR(change->new_mode)))
        must(change, faccessat(parent, ".", W_OK | X_OK, AT_EACCESS));
    if (brings_file(change)) {
        autoclose int staging = open_staging(change);
        autofree char *name = staged_name(change);
        copy(change, staging, name, is_few());
    }
}

/* Opens the host's folder, once it is sure that the name still holds what the scan saw. */
static int open_unchanged(const struct file_change *change, bool cleared)
{
    int parent = must(change, open_parent(layer_of(change)->host, change));
    struct stat info = {0};

    if (fstatat(parent, path_name(change->path), &info, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
        stop(change, strerror(errno));
    if (cleared ? info.st_mode != 0 : !file_change_matches_host(change, &info))
        stop(change, "the host changed it just now");
    apply.begun = true;
    return parent;
}

static void remove_old(const struct file_change *change)
{
    autoclose int parent = open_unchanged(change, false);

    must(change,
         unlinkat(parent, path_name(change->path), S_ISDIR(change->old_mode) ? AT_REMOVEDIR : 0));
}

static void put_new(const struct file_change *change)
{
    autoclose int parent = open_unchanged(change, change->in_the_way);
    const char *name = path_name(change->path);

    if (S_ISDIR(change->new_mode)) {
        must(change, mkdirat(parent, name, (change->new_mode & ALLPERMS) | S_IRWXU));
        return;
    }
    autoclose int staging = open_staging(change);
    autofree char *staged = staged_name(change);
    if (renameat(staging, staged, parent, name) == 0)
        return;
    /* A subvolume or a quota's project lies between the two. */
    autofree char *beside = review_store_staging_name(apply.review);
    must(change, errno == EXDEV && file_remove_tree(parent, beside) ? 0 : -1);
    copy(change, parent, beside, true);
    must(change, renameat(parent, beside, parent, name));
}

static void clear_way(const struct file_change *change)
{
    if (change->in_the_way && change->old_mode)
        remove_old(change);
}

/* No ref may name an object that is not there yet. */
static void put_first(const struct file_change *change)
{
    if (S_ISDIR(change->new_mode) ? !S_ISDIR(change->old_mode)
                                  : change->new_mode && change->part == PART_OBJECT)
        put_new(change);
}

static void put_rest(const struct file_change *change)
{
    if (brings_file(change) && change->part != PART_OBJECT && change->part != PART_REF_STORE)
        put_new(change);
}

/* git leaves such folders behind when it deletes or packs the refs in them. */
static void remove_empty_folders(int parent, const char *name)
{
    autodir DIR *folder = file_open_folder(parent, name);

    for (const struct dirent *entry; folder && (entry = file_next_entry(folder));)
        remove_empty_folders(dirfd(folder), entry->d_name);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void put_ref(const struct file_change *change)
{
    if (change->part != PART_REF_STORE)
        return;
    check_git_lock(change);
    if (change->new_mode) {
        must(change,
             review_store_make_way(layer_of(change)->host, review_name_of(apply.review, change))
                 ? 0
                 : -1);
        autoclose int parent = must(change, open_parent(layer_of(change)->host, change));
        remove_empty_folders(parent, path_name(change->path));
        put_new(change);
    } else {
        remove_old(change);
    }
}

static void conclude(const struct file_change *change)
{
    struct stat info;

    if (!change->new_mode && !change->in_the_way && change->part != PART_REF_STORE)
        remove_old(change);
    if (!S_ISDIR(change->new_mode))
        return;
    autoclose int folder =
        must(change, file_open_exact(layer_of(change)->host, review_name_of(apply.review, change),
                                     O_RDONLY | O_DIRECTORY, 0));
    must(change, fstat(folder, &info));
    mode_t mode = change->new_mode | (info.st_mode & S_ISGID);
    must(change, mode == info.st_mode ? 0 : fchmod(folder, mode & ALLPERMS));
}

static void sync_parent(const struct file_change *change)
{
    autoclose int parent = open_parent(layer_of(change)->host, change);
    autoclose int folder = parent < 0 ? -1 : file_open_exact(parent, ".", O_RDONLY, 0);

    if (folder >= 0 && fsync(folder) < 0 && errno != EINVAL)
        stop(change, strerror(errno));
}

static void sync_layers(void)
{
    vec_each (layer, &apply.review->layers) {
        if (layer->host < 0)
            continue;
        autoclose int root = file_open_exact(layer->host, ".", O_RDONLY, 0);
        if (root < 0 || syncfs(root) < 0)
            die_errno("cannot write %s to its disk", layer->root);
    }
}

/* The overlay is not synced, and the review is about to hold the only copy of what was moved. */
static void sync_review(void)
{
    vec_each (change, apply.list) {
        if (!change->stored && (change->in_the_way || change->fate == FATE_PROTECTED)) {
            must(change, syncfs(apply.review->folder));
            return;
        }
    }
}

static void each(void (*step)(const struct file_change *change), bool backwards)
{
    for (size_t i = 0, count = apply.list->count; i < count; i++) {
        const struct file_change *change = &apply.list->items[backwards ? count - 1 - i : i];
        if (change->fate != FATE_PROTECTED && change->part != PART_REF)
            step(change);
    }
}

void review_apply(const struct review *review)
{
    sigset_t deferred;
    sigset_t before;

    sigemptyset(&deferred);
    for (size_t i = 0; i < ARRAY_LEN(interruptions); i++) {
        struct sigaction action;
        if (sigaction(interruptions[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&deferred, interruptions[i]);
    }
    sigprocmask(SIG_BLOCK, &deferred, &before);
    signal(SIGXFSZ, SIG_IGN);
    apply.review = review;
    apply.list = &review->changes;
    apply.resumed = review_store_has(review, REVIEW_APPLYING);
    if (!review_store_set(review, REVIEW_APPLYING, true))
        die_with_fix(error_of("nothing was applied, since %s cannot be written: %s", review->path,
                              strerror(errno)),
                     "make room there, as with `agentjail discard` of another review");
    tidy();
    on_die(back_out);

    each(prepare, false);
    if (!is_few())
        sync_layers();
    sync_review();
    check_interruption();
    each(clear_way, true);
    each(put_first, false);
    each(put_rest, false);
    each(put_ref, false);
    each(conclude, true);
    tidy();
    /* The review is deleted next, so a power cut must find all this on the disk. */
    if (is_few())
        each(sync_parent, false);
    else
        sync_layers();
    sigprocmask(SIG_SETMASK, &before, NULL);
}
