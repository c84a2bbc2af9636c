/* SPDX-License-Identifier: MIT */
#include "review/review_continue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/places.h"
#include "review/review_changes.h"
#include "review/review_git.h"
#include "review/review_head.h"
#include "review/review_pending.h"

static bool is_named(const struct review *review, const char *wanted)
{
    __attribute__((cleanup(strings_free))) strings runs = review_pending_runs(review);

    vec_each (run, &runs)
        if (string_after(*run, wanted))
            return true;
    return string_after(review->id, wanted) != NULL;
}

static struct review *find(const char *wanted, const char *workspace)
{
    bool wants_last = string_equal(wanted, "last");
    struct review *found = NULL;

    vec_each (review, review_pending()) {
        if (wants_last ? !string_equal((*review)->workspace, workspace) ||
                             review_state_of(*review) == REVIEW_IS_WITHHELD ||
                             review_pending_is_replaced(*review)
                       : !is_named(*review, wanted))
            continue;
        if (found && !wants_last)
            die_with_fix(error_of("--from: several pending reviews start with %s", wanted),
                         "give more of the id");
        if (!found || review_pending_is_newer(*review, found))
            found = *review;
    }
    if (!found)
        die_with_fix(error_of("--from %s: there is no such pending review", wanted),
                     "start one with --review; `agentjail store` lists them");
    if (wants_last && review_state_of(found) == REVIEW_IS_EMPTY)
        review_pending_report_others(found);
    return found;
}

struct review *review_continue_claim(const char *wanted, const char *workspace)
{
    struct review *review = find(wanted, workspace);

    if (!review->fault && !string_equal(review->workspace, workspace))
        die_with_fix(error_of("--from: the review %s belongs to %s", review->id, review->workspace),
                     "run this there");
    if (!review_store_lock(review))
        die_with_fix(error_of("--from: the review %s is in use by a run or a command", review->id),
                     "wait for that to end; `agentjail ps` lists the runs");
    if (review_state_of(review) == REVIEW_IS_INTERRUPTED)
        die_with_fix(error_of("--from: the review %s is partly applied", review->id),
                     "finish with `agentjail apply %s`, and use --review", review->id);
    if (review_state_of(review) == REVIEW_IS_WITHHELD)
        die_with_fix(error_of("--from: the review %s is applied", review->id), "use --review");
    review_store_open_layers(review);
    return review;
}

static void check_roots(const struct review *review, const strings *roots)
{
    bool same = roots->count == review->layers.count;

    for (size_t i = 0; same && i < roots->count; i++)
        same = string_equal(roots->items[i], review->layers.items[i].root);
    if (!same)
        die_with_fix(error_of("--from: the workspace's git folders have moved since the review %s "
                              "began",
                              review->id),
                     "apply it, and use --review");
}

/* What one run protected stays protected, since an earlier run may have written there. */
static void add_mark(struct review *review, const struct mark *added)
{
    vec_each (mark, &review->marks) {
        if (!string_equal(mark->path, added->path))
            continue;
        if (mark->kind == MARK_OPEN && added->kind == MARK_PROTECTED)
            mark->kind = MARK_PROTECTED;
        if (mark->kind == added->kind || (mark->kind == MARK_PROTECTED && added->kind == MARK_OPEN))
            return;
    }
    vec_push(&review->marks, *added);
}

/*
 * Whether the box sees the host's present refs there. Its copies, changed or not, would hide them.
 */
static bool sees_host_refs(const struct review *review, const char *git)
{
    static const char *const stores[] = {"HEAD", "refs", "packed-refs", "reftable"};
    autofree char *upper = review_git_upper(review, git, S_IFDIR);

    for (size_t i = 0; upper && i < ARRAY_LEN(stores); i++) {
        autofree char *path = path_join(upper, stores[i]);
        struct stat info;

        if (lstat(path, &info) == 0 || errno != ENOENT)
            return false;
    }
    return true;
}

/*
 * A mere `git status` leaves a copy of the index. If the host has committed since, that copy would
 * look like the staged undoing of those commits. A commit that the box then makes on top of them is
 * no conflict.
 */
static void follow_host_repository(struct review *review)
{
    const char *git = review_git_repository(review)->git;
    const char *common = review_git_repository(review)->common;

    vec_each (change, &review->changes)
        if (change->fate == FATE_CONFLICTS ||
            (change->part != PART_NONE && change->part != PART_SCRATCH &&
             change->part != PART_OBJECT && !S_ISDIR(change->new_mode)))
            return;
    autofree char *upper = git ? review_git_upper(review, git, S_IFDIR) : NULL;
    autodir DIR *folder = upper ? file_open_folder(AT_FDCWD, upper) : NULL;
    if (folder && fgetxattr(dirfd(folder), "user.overlay.opaque", NULL, 0) < 0)
        unlinkat(dirfd(folder), "index", 0);
    review_head_record(review);
    if (git && sees_host_refs(review, git) && sees_host_refs(review, common))
        review_changes_restart_git(review, git, common);
}

static void report_conflicts(const struct review *review)
{
    const struct file_change *first = NULL;
    size_t count = 0;

    vec_each (change, &review->changes)
        if (change->fate == FATE_CONFLICTS && change->shown && count++ == 0)
            first = change;
    autofree char *name = first ? places_abbreviate(first->path, review->workspace) : NULL;
    if (first)
        report_with_fix(
            error_of("the box sees the review's version of %s%s, which you have changed "
                     "too",
                     name, count > 1 ? " and others" : ""),
            "afterwards, use `agentjail apply --branch NAME` and merge that");
}

void review_continue_begin(struct review *review, const char *run, const strings *roots,
                           const mark_list *marks)
{
    check_roots(review, roots);
    if (!review_changes_find(review, NULL))
        die_because(&review->scanner.error, "--from: cannot scan the review %s", review->id);
    scan_close(&review->scanner);
    report_conflicts(review);
    follow_host_repository(review);
    vec_each (mark, marks)
        add_mark(review, mark);
    review_store_save(review);
    review_store_set(review, REVIEW_EMPTY, false);
    review_store_set(review, REVIEW_PASSED, false);
    /* Without a base, the next comparison makes one, and starts from the earlier one. */
    if (!review_pending_add_run(review, run) ||
        utimensat(review->folder, REVIEW_BASE, NULL, 0) < 0 ||
        renameat(review->folder, REVIEW_BASE, review->folder, REVIEW_EARLIER) < 0)
        die_errno("--from: cannot write in %s", review->path);
    vec_each (change, &review->changes) {
        release_memory(&change->path);
        release_memory(&change->tip);
        text_free(&change->contents);
    }
    review->changes.count = 0;
}
