/* SPDX-License-Identifier: MIT */
#include "review/review_commands.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "confine/user_map.h"
#include "host/diagnose.h"
#include "host/identity.h"
#include "host/places.h"
#include "review/review_apply.h"
#include "review/review_branch.h"
#include "review/review_changes.h"
#include "review/review_objects.h"
#include "review/review_packs.h"
#include "review/review_pending.h"

enum {
    MAX_NAMED = 25,
};

static void lock(struct review *review)
{
    if (review_store_lock(review))
        return;
    if (errno != EWOULDBLOCK)
        die_errno("cannot open %s", review->path);
    die_with_fix(error_of("the run %s is still going, or another command is at work on its changes",
                          review->id),
                 "wait, or end it with `agentjail stop %s`", review->id);
}

void review_pass_over_own_modes(void)
{
    struct user_ids own = user_map_own_ids();

    if (geteuid() == 0 && identity_choose(NULL)->shifted)
        return;
    identity_settle();
    if (prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L) < 0 || unshare(CLONE_NEWUSER) < 0)
        diagnose_die(DIAGNOSE_NAMESPACES, "create a user namespace");
    if (!user_map_write(own, own))
        diagnose_die(DIAGNOSE_PRIVILEGE, "map the user");
}

static void find_changes(struct review *review)
{
    const struct error *cause = &review->scanner.error;

    review_pass_over_own_modes();
    review_store_open_layers(review);
    if (review_changes_find(review, NULL))
        return;
    if (*cause->fix)
        die_error(cause);
    die_with_fix(error_of("%s; what the box wrote is in %s", cause->what, review->path),
                 "mend that, or `agentjail discard %s`", review->id);
}

typedef bool change_filter(const struct review *review, const struct file_change *change);

/* Reports at most `most` of the paths that pass the filter. False if none does. */
static bool report_changes(const struct review *review, struct error heading, change_filter *filter,
                           size_t most)
{
    strings rows = {0};
    size_t count = 0;

    vec_each (change, &review->changes)
        if (filter(review, change) && count++ < most)
            vec_push(&rows, places_abbreviate(change->path, review->workspace));
    if (count > most)
        vec_push(&rows, xasprintf("and %zu more; `agentjail diff %s --list` has all", count - most,
                                  review->id));
    if (count > 0)
        report_rows(heading, &rows);
    strings_free(&rows);
    return count > 0;
}

static bool conflicts(const struct review *review, const struct file_change *change)
{
    (void)review;
    return change->fate == FATE_CONFLICTS;
}

static bool is_withheld(const struct review *review, const struct file_change *change)
{
    (void)review;
    return change->fate == FATE_PROTECTED && change->shown;
}

static void warn(const struct review *review, const char *heading, change_filter *filter,
                 size_t most)
{
    report_changes(review, error_of("%s", heading), filter, most);
}

static void tell_where_kept(const struct review *review)
{
    vec_each (layer, &review->layers) {
        vec_each (change, &review->changes) {
            if (review_layer_of(review, change) == layer && is_withheld(review, change)) {
                report("the box's versions stay in %s until `agentjail discard %s`",
                       layer->upper_path, review->id);
                break;
            }
        }
    }
}

bool review_inspect(struct review *review)
{
    bool ended = review_store_lock(review);

    find_changes(review);
    /* A pager may hold `diff` for long. */
    review_store_unlock(review);
    return ended;
}

void review_report_obstacles(const struct review *review)
{
    warn(review, "protected, so not shown and never applied:", is_withheld, MAX_NAMED);
    tell_where_kept(review);
    warn(review, "changed on the host too, so `apply` would refuse:", conflicts, MAX_NAMED);
}

static void remove_review(const struct review *review)
{
    if (!review_store_remove(review))
        die_errno("cannot delete %s", review->path);
}

/* A review may hold the only copy of what was withheld, such as a file that the box moved. */
static void keep_or_remove(const struct review *review)
{
    autotext struct text withheld = {0};

    vec_each (change, &review->changes)
        if (is_withheld(review, change))
            text_printf(&withheld, "b 0 0 %s%c", change->path, 0);
    if (withheld.length == 0) {
        remove_review(review);
        return;
    }
    tell_where_kept(review);
    text_printf(&withheld, "end%c", 0);
    if (!file_replace(review->folder, REVIEW_APPLIED, &withheld, 0600))
        die_errno("all the rest is applied, but that cannot be noted in %s", review->path);
    review_store_set(review, REVIEW_APPLYING, false);
}

void review_accept(struct review *review, bool force)
{
    lock(review);
    find_changes(review);
    scan_close(&review->scanner);
    struct error contested;
    error_set_with_fix(
        &contested, error_of("nothing was applied, since the host has changed these too:"),
        "undo the host's changes, or overwrite them with `agentjail apply %s --force`", review->id);
    if (!force && report_changes(review, contested, conflicts, MAX_NAMED))
        die_quietly();
    autofree char *broken = review_objects_check(review);
    if (broken && !force)
        die_with_fix(error_of("nothing was applied: %s", broken),
                     "fetch them again, or apply only the files with `agentjail apply %s --force`",
                     review->id);
    if (broken)
        report("%s", broken);
    reviews flagged = review_pending_pass_over(review);
    if (errno)
        die_errno("nothing was applied, since the other reviews cannot be flagged");
    free(flagged.items);
    review_packs_thin(review);
    review_apply(review);
    /* These list every path, since no `diff` can once the review is gone. */
    warn(review,
         broken ? "withheld:"
                : "protected, so not applied (a run with --unprotect may change them):",
         is_withheld, SIZE_MAX);
    warn(review, "check these before you work outside the box:", review_runs_later, SIZE_MAX);
    keep_or_remove(review);
    review_pending_report_others(review);
}

static void report_some(struct error heading, strings *rows)
{
    size_t all = rows->count;

    while (rows->count > MAX_NAMED)
        free(rows->items[--rows->count]);
    if (all > rows->count)
        vec_push(rows, xasprintf("and %zu more", all - MAX_NAMED));
    if (all > 0)
        report_rows(heading, rows);
    strings_free(rows);
}

size_t review_accept_as_branch(struct review *review, const char *name, bool force)
{
    struct error heading;

    lock(review);
    if (review_state_of(review) == REVIEW_IS_WITHHELD)
        die("the review %s is applied already", review->id);
    find_changes(review);
    scan_close(&review->scanner);
    struct branch_result result = review_branch_make(review, name, force);
    bool is_whole = result.left_out.count == 0;

    if (result.ignored > 0)
        report("%zu ignored %s left out", result.ignored,
               result.ignored == 1 ? "file was" : "files were");
    report_some(error_of("the box's commits change protected paths; check these before you switch "
                         "to %s:",
                         name),
                &result.protected);
    error_set_with_fix(&heading, error_of("the branch lacks these, so the review is kept:"),
                       "when you need it no more, `agentjail discard %s`", review->id);
    report_some(heading, &result.left_out);
    if (is_whole && review_state_of(review) != REVIEW_IS_INTERRUPTED)
        remove_review(review);
    return result.commits;
}

void review_discard(struct review *review, bool force)
{
    lock(review);
    if (review_state_of(review) == REVIEW_IS_INTERRUPTED && !force)
        die_with_fix(
            error_of("run %s is partly applied, and may hold the only copy of a file that it moves",
                     review->id),
            "finish with `agentjail apply %s`, or give it up with `agentjail discard %s --force`",
            review->id, review->id);
    reviews flagged = review_pending_pass_over(review);
    review_apply_tidy(review);
    remove_review(review);
    vec_each (other, &flagged)
        review_store_set(*other, REVIEW_PASSED, false);
    free(flagged.items);
    review_pending_report_others(review);
}
