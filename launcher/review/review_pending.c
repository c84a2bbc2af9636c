#include "review/review_pending.h"

#include <errno.h>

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

static bool is_sibling(const struct review *other, const struct review *review)
{
    return other != review && other->workspace && string_equal(other->workspace, review->workspace);
}

static bool is_newer(const struct review *a, const struct review *b)
{
    return a->started.tv_sec != b->started.tv_sec ? a->started.tv_sec > b->started.tv_sec
                                                  : a->started.tv_nsec > b->started.tv_nsec;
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
                 : is_newer(*other, best)))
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
            review_store_has(*other, REVIEW_PASSED) || !(outranks || is_newer(review, *other)))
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
