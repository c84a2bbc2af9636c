/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/snapshot_run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "host/places.h"
#include "plan/protect.h"
#include "plan/survey.h"
#include "review/snapshot/snapshot_diff.h"
#include "review/snapshot/snapshot_fill.h"
#include "review/snapshot/snapshot_prune.h"
#include "review/snapshot/snapshot_walk.h"
#include "supervisor/ending.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/held_run.h"

enum {
    LOCK_MS = 30000,
    MANY_LOST = 20, /* files; half of all is many too */
    FEWEST_LOST = 3,
    MAX_NAMED = 3,
};

static struct {
    const struct policy *policy;
    struct snapshot_store store;
    struct snapshot_record record;
    struct snapshot_walk walk;
    struct snapshot_list before;
    struct error failure;
    bool taken, started, listed;
} run;

static bool is_interrupted(uint64_t began)
{
    return ending_is_overdue(ENDING_INTERRUPTED, began);
}

static bool fail_in_store(void)
{
    return error_set(&run.failure, "cannot write in %s: %s", run.store.path,
                     errno == EBUSY ? "another command is at work there" : strerror(errno));
}

/* Any change there is the user's own, and a secret there needs no second copy. git's files must
 * stay whole. */
static bool is_out_of_reach(const struct plan *plan, const struct protection *protection)
{
    const protection_list *list = &plan->protections->list;

    if (protection->kind < PROTECT_READ_ONLY || !protection->source || protection->absent ||
        protection->mask_is_writable || protection->from_git || protection->git_config ||
        !path_within(protection->source, plan->policy->workspace) ||
        strstr(protection->source, "/.git/"))
        return false;
    for (const struct protection *inner = protection + 1;
         protection->folder && inner < list->items + list->count; inner++)
        if ((inner->kind == PROTECT_RW_HOLE || inner->mask_is_writable) &&
            path_within(inner->path, protection->path))
            return false;
    return true;
}

static void choose_roots(const struct plan *plan)
{
    vec_push(&run.walk.roots, xstrdup(plan->policy->workspace));
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->purpose == FOR_WORKSPACE &&
            !path_within(mount->source, plan->policy->workspace) &&
            !strings_contain(&run.walk.roots, mount->source))
            vec_push(&run.walk.roots, xstrdup(mount->source));
    vec_each (protection, &plan->protections->list)
        if (is_out_of_reach(plan, protection))
            snapshot_walk_omit(&run.walk, protection->source);
    /* The log goes on after the last look at the workspace. */
    autofree char *log = plan->policy->log ? path_canonical(plan->policy->log) : NULL;
    if (log && path_within(log, plan->policy->workspace))
        snapshot_walk_omit(&run.walk, log);
    run.walk.is_interrupted = is_interrupted;
}

static bool store_list(const struct snapshot_list *list, const char *suffix)
{
    if (!snapshot_store_write(&run.store, &run.record, suffix, list))
        return fail_in_store();
    snapshot_store_set_latest(&run.store, &run.record, suffix);
    return true;
}

static bool take(void)
{
    autolist struct snapshot_list latest = {0};

    if (!snapshot_store_open(&run.store, run.policy->workspace, true) ||
        !snapshot_store_lock(&run.store, SNAPSHOT_TO_ADD, LOCK_MS) ||
        !snapshot_record_claim(&run.store, &run.record))
        return fail_in_store();
    autoclose int file = snapshot_store_read_latest(&run.store, &latest);
    run.walk.earlier = &latest;
    bool measured = snapshot_walk_list(&run.walk, survey_scanner(), &run.failure) &&
                    snapshot_walk_measure(&run.walk, &run.before, &run.failure);
    run.walk.earlier = &run.before;
    if (!measured ||
        !snapshot_fill(&run.store, &run.before, &latest, SNAPSHOT_AT_START, NULL, &run.failure))
        return false;
    return (snapshot_list_equal(&run.before, &latest) &&
            snapshot_store_link_latest(&run.store, file, &run.record, SNAPSHOT_BEFORE)) ||
           store_list(&run.before, SNAPSHOT_BEFORE);
}

static void report_left_out(void)
{
    __attribute__((cleanup(strings_free))) strings rows = {0};
    size_t count = 0;

    vec_each (entry, &run.before.entries) {
        bool lacks =
            S_ISREG(entry->mode) ? !(entry->flags & SNAPSHOT_KEPT) : entry->flags & TREE_UNLISTED;

        if (lacks && !(entry->flags & TREE_IGNORED) && !string_ends_with(entry->path, ".lock") &&
            count++ < MAX_NAMED)
            vec_push(&rows, places_abbreviate(entry->path, run.policy->workspace));
    }
    if (count > MAX_NAMED)
        vec_push(&rows, xasprintf("and %zu more", count - MAX_NAMED));
    if (count > 0)
        report_rows(error_of("too large or unreadable, so the snapshot lacks these and "
                             "`agentjail undo` cannot put them back:"),
                    &rows);
}

void snapshot_prepare(const struct plan *plan)
{
    /* A review leaves the workspace as it is. */
    if (!plan->policy->snapshot || plan->review)
        return;
    run.policy = plan->policy;
    run.record = snapshot_record_new(plan->run_id, SNAPSHOT_OF_RUN);
    choose_roots(plan);
    run.taken = take();
    if (run.taken) {
        snapshot_store_unlock(&run.store);
        report_left_out();
        return;
    }
    snapshot_store_close(&run.store);
    const struct line *line = policy_last_line(&run.policy->lines, 1, "snapshot");
    error_set_with_fix(
        &run.failure,
        error_of("cannot make a snapshot, so `agentjail undo` could not take this run back: %s",
                 run.failure.what),
        "see what takes room with `agentjail store`, or do without: --snapshot no");
    if (line && line->layer > LAYER_PROFILE)
        die_error(&run.failure);
    report_error(&run.failure);
}

void snapshot_start(void)
{
    run.started = run.taken;
}

void snapshot_list_end(void)
{
    if (!run.started)
        return;
    snapshot_walk_follow(&run.walk, &run.before);
    run.listed = snapshot_walk_list(&run.walk, survey_scanner(), &run.failure);
    /* The audit's record of the start is gone with the scanner. */
    if (survey_scanner()->failed)
        findings_add(run.policy->workspace, "changed",
                     "was not fully checked, because the audit stopped: %s", run.failure.what);
}

static void report_harm(const struct snapshot_harm *harm)
{
    autotext struct text what = {0};
    autofree char *broken =
        harm->broken ? places_abbreviate(harm->broken, run.policy->workspace) : NULL;

    if (harm->lost >= MANY_LOST || (harm->lost >= FEWEST_LOST && 2 * harm->lost >= harm->files))
        text_printf(&what, "deleted or emptied %zu of the workspace's %zu files", harm->lost,
                    harm->files);
    if (broken)
        text_printf(&what, "%sdamaged the git repository, at %s", what.length ? ", and " : "",
                    broken);
    if (what.length > 0)
        report_with_fix(error_of("this run %s", what.data),
                        "`agentjail undo --list` shows its changes, and `agentjail undo` takes "
                        "them back");
}

static struct snapshot_harm compare(const struct snapshot_list *after)
{
    snapshot_rows rows =
        snapshot_diff(&run.store, (const struct snapshot_list *[SIDE_COUNT]){&run.before, after});
    struct snapshot_harm harm = snapshot_diff_harm(&rows);

    free(rows.items);
    return harm;
}

/* A run that changed nothing keeps no record, so that it pushes out none that matters. */
static bool record_end(void)
{
    autolist struct snapshot_list after = {0};
    struct snapshot_harm harm = {0};

    if (!run.listed || !snapshot_walk_measure(&run.walk, &after, &run.failure))
        return false;
    if (!snapshot_store_lock(&run.store, SNAPSHOT_TO_ADD, LOCK_MS))
        return fail_in_store();
    /* Without its copies, the list still tells later work from the run's. */
    bool filled = snapshot_fill(&run.store, &after, &run.before, SNAPSHOT_AT_END, is_interrupted,
                                &run.failure);
    if (!snapshot_list_equal(&run.before, &after))
        harm = compare(&after);
    report_harm(&harm);
    if (harm.changes == 0)
        return snapshot_record_remove(&run.store, &run.record) || fail_in_store();
    if (held_to_offer())
        after.entries.items[0].flags |= SNAPSHOT_WITH_HELD;
    if (filled)
        return store_list(&after, SNAPSHOT_AFTER);
    return snapshot_store_write(&run.store, &run.record, SNAPSHOT_AFTER, &after) || fail_in_store();
}

void snapshot_finish(void)
{
    if (!run.taken)
        return;
    run.taken = false;
    if (!run.started)
        snapshot_record_remove(&run.store, &run.record);
    else if (!record_end())
        report_with_fix(
            error_of("cannot record how this run left the workspace: %s", run.failure.what),
            "its snapshot is whole, but `agentjail undo` will need --force, since it "
            "cannot tell the run's changes from later ones");
    snapshot_store_unlock(&run.store);
    snapshot_prune_if_due(&run.store);
    if (run.store.is_new)
        snapshot_prune_idle(run.policy->workspace);
    snapshot_store_close(&run.store);
}
