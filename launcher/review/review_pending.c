/* SPDX-License-Identifier: MIT */
#include "review/review_pending.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

#define LATER_RUNS "continued"

enum {
    MAX_RUNS_BYTES = 1 << 20,
};

static reviews pending;

const reviews *review_pending(void)
{
    if (!pending.items)
        pending = review_store_list();
    return &pending;
}

enum review_state review_state_of(const struct review *review)
{
    if (review_store_has(review, REVIEW_APPLIED))
        return REVIEW_IS_WITHHELD;
    if (review_store_has(review, REVIEW_APPLYING))
        return REVIEW_IS_INTERRUPTED;
    return review_store_has(review, REVIEW_EMPTY) ? REVIEW_IS_EMPTY : REVIEW_IS_WAITING;
}

bool review_pending_is_replaced(const struct review *review)
{
    return review_store_has(review, REVIEW_EMPTY) && review_store_has(review, REVIEW_PASSED);
}

strings review_pending_runs(const struct review *review)
{
    autofree char *path = path_join(review->path, LATER_RUNS);
    autotext struct text text = {0};
    strings runs = {0};

    file_read_exact(AT_FDCWD, path, MAX_RUNS_BYTES, &text);
    for (char *rest = text.data, *run; (run = strsep(&rest, "\n")) && rest;)
        vec_push(&runs, xstrdup(run));
    return runs;
}

bool review_pending_add_run(const struct review *review, const char *run)
{
    autotext struct text text = {0};

    file_read_exact(review->folder, LATER_RUNS, MAX_RUNS_BYTES, &text);
    text_printf(&text, "%s\n", run);
    return file_replace(review->folder, LATER_RUNS, &text, 0600);
}

struct timespec review_pending_latest(const struct review *review)
{
    autofree char *path = path_join(review->path, LATER_RUNS);
    struct stat info;

    return stat(path, &info) == 0 ? info.st_mtim : review->started;
}

static bool is_sibling(const struct review *other, const struct review *review)
{
    return other != review && other->workspace && string_equal(other->workspace, review->workspace);
}

bool review_pending_is_newer(const struct review *a, const struct review *b)
{
    struct timespec first = review_pending_latest(a);
    struct timespec second = review_pending_latest(b);

    return first.tv_sec != second.tv_sec ? first.tv_sec > second.tv_sec
                                         : first.tv_nsec > second.tv_nsec;
}

/*
 * An interrupted review outranks one that waits, and that outranks the newest. But `newest` is the
 * run that the user saw last, so only an id may lead past it to apply or discard.
 */
struct review *review_pending_default(const char *command, struct review *newest)
{
    struct review *best = newest;

    vec_each (other, &pending)
        if (is_sibling(*other, newest) && review_state_of(*other) >= REVIEW_IS_WAITING &&
            (review_state_of(*other) != review_state_of(best)
                 ? review_state_of(*other) > review_state_of(best)
                 : review_pending_is_newer(*other, best)))
            best = *other;
    if (review_state_of(best) == REVIEW_IS_INTERRUPTED ||
        (best == newest && !review_store_has(best, REVIEW_PASSED)))
        return best;
    if (!string_equal(command, "diff"))
        die_with_fix(
            error_of("the changes of run %s are stored, but another run was made or applied since",
                     best->id),
            "if you mean that one, `agentjail %s %s`", command, best->id);
    report("these are the changes of an earlier run, %s", best->id);
    return best;
}

reviews review_pending_pass_over(const struct review *review)
{
    bool outranks = review_state_of(review) == REVIEW_IS_INTERRUPTED;
    reviews flagged = {0};
    int failure = 0;

    vec_each (other, &pending) {
        if (!is_sibling(*other, review) || review_state_of(*other) == REVIEW_IS_EMPTY ||
            review_store_has(*other, REVIEW_PASSED) ||
            !(outranks || review_pending_is_newer(review, *other)))
            continue;
        if (review_store_set(*other, REVIEW_PASSED, true))
            vec_push(&flagged, *other);
        else if (errno != ENOENT)
            failure = errno;
    }
    errno = failure;
    return flagged;
}

void review_pending_report_others(const struct review *review)
{
    vec_each (other, &pending)
        if (is_sibling(*other, review) && review_state_of(*other) >= REVIEW_IS_WAITING)
            report("the changes of run %s still wait for review", (*other)->id);
}
