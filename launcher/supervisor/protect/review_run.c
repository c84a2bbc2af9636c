/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/review_run.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "plan/review_plan.h"
#include "review/review_changes.h"
#include "review/review_check.h"
#include "review/review_continue.h"
#include "review/review_head.h"
#include "supervisor/ending.h"
#include "supervisor/home/conversations.h"
#include "supervisor/home/home_store.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/stub.h"

enum {
    NAP_NS = 250000,
    MAX_NAPS = 100,
    MAX_LOGGED = 1000,
};

static struct {
    const struct plan *plan;
    struct review *review;
    bool continues;
    bool started;
} run;

void review_choose_earlier(const struct policy *policy)
{
    const struct line *line = policy->review ? policy_last_line(&policy->lines, 1, "from") : NULL;

    if (!line)
        return;
    run.review = review_continue_claim(line->value, policy->workspace);
    run.continues = true;
    review_plan_continue(run.review->id);
}

const char *review_id(void)
{
    return run.review ? run.review->id : NULL;
}

/* The upper folder is what the box sees as the top one. Only that outlasts a run. */
static void make_layer(const char *path, mode_t mode)
{
    autoclose int folder = host_make_folder(path);
    bool is_new = folder >= 0 && mkdirat(folder, OVERLAY_UPPER, 0700) == 0;

    if ((is_new ? fchmodat(folder, OVERLAY_UPPER, mode & ALLPERMS, 0) < 0
                : folder < 0 || errno != EEXIST || !file_remove_tree(folder, OVERLAY_WORK) ||
                      !file_remove_tree(folder, OVERLAY_STUBS)) ||
        (mkdirat(folder, OVERLAY_WORK, 0700) < 0 || mkdirat(folder, OVERLAY_STUBS, 0700) < 0))
        die_errno("--review: cannot create %s", path);
}

static void make_layers(const struct review_plan *plan)
{
    struct stat info;

    vec_each (layer, &run.review->layers) {
        autofree char *path = review_store_layer_path(run.review, layer);

        if (stat(layer->root, &info) < 0)
            die_errno("--review: %s", layer->root);
        make_layer(path, info.st_mode);
    }
    vec_each (stub, &plan->stubs)
        if (!review_store_make_way(run.review->folder,
                                   path_relative(stub->path, run.review->path)) ||
            !stub_make(AT_FDCWD, stub->path, stub->kind))
            die_errno("--review: cannot write in %s", run.review->path);
    if (plan->home) {
        make_layer(plan->home, 0700);
        home_store_use_layer(plan->home);
    }
}

void review_prepare(const struct plan *plan)
{
    if (!plan->review)
        return;
    run.plan = plan;
    vec_each (root, &plan->review->roots)
        review_check_view(plan, *root);
    if (run.continues) {
        review_continue_begin(run.review, plan->run_id, &plan->review->roots, &plan->review->marks);
        make_layers(plan->review);
        return;
    }
    run.review = review_store_create(plan->run_id, plan->policy->workspace);
    review_check_store(run.review->folder);
    vec_each (root, &plan->review->roots)
        review_store_add_layer(run.review, *root);
    make_layers(plan->review);
    run.review->marks = plan->review->marks;
    review_store_save(run.review);
    /* The scanner lists the host while the box is built. */
    review_changes_begin_start(run.review);
    review_head_record(run.review);
}

/* Files are stamped by a clock that lags by up to a tick, and no later edit may look earlier. */
void review_start(void)
{
    struct timespec now;

    if (!run.review)
        return;
    if (!run.continues)
        review_changes_store_start(run.review);
    for (int naps = 0; naps < MAX_NAPS; naps++) {
        struct timespec start = run.review->started;

        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (now.tv_sec != start.tv_sec ? now.tv_sec > start.tv_sec : now.tv_nsec > start.tv_nsec)
            break;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    run.started = true;
}

static bool is_interrupted(uint64_t began)
{
    return ending_is_overdue(ENDING_INTERRUPTED, began);
}

static void report_waiting(const struct review *review)
{
    size_t count = review_changes_count(review, false) + review_changes_count(review, true);
    char *next =
        (char[]){"look with `agentjail diff`, then `agentjail apply` or `agentjail discard`"};

    if (count == 0)
        review_store_set(review, REVIEW_EMPTY, true);
    else
        report_rows(error_of("%zu %s for review, as run %s", count,
                             count == 1 ? "change waits" : "changes wait", review->id),
                    &(strings){&next, 1});
}

/* A pipeline applies the review next, so --fail-on-guard counts what waits in it. */
static void report_guarded(const struct review *review, bool scanned)
{
    size_t count = 0;
    const char *first = NULL;

    if (!scanned) {
        findings_log_reason(review->workspace, "changed", "the review could not be scanned");
        return;
    }
    vec_each (change, &review->changes) {
        struct file_change file = *change;

        file.new_mode = file.new_mode ?: file.old_mode; /* a deletion counts too */
        if (!file.shown || (file.fate != FATE_PROTECTED && !review_runs_later(review, &file)))
            continue;
        first = first ?: review_name_of(review, change);
        if (count++ < MAX_LOGGED)
            findings_log_reason(change->path, "held", "it waits for review");
    }
    if (first)
        report("--fail-on-guard: the review changes %s%s", first,
               count > 1 ? ", and more that the log names" : "");
}

void review_finish(void)
{
    struct review *review = run.review;

    if (!review)
        return;
    if (!run.started) {
        scan_close(&review->scanner);
        if (!run.continues)
            review_store_remove(review);
        return;
    }
    if (run.plan->review->home) {
        autofree char *upper = path_join(run.plan->review->home, OVERLAY_UPPER);
        conversations_set_aside(run.plan, upper, review->id, review->started.tv_sec);
    }
    review_store_tidy(review);
    bool scanned = review_changes_find(review, is_interrupted);
    if (run.plan->policy->fail_on_guard)
        report_guarded(review, scanned);
    if (scanned)
        report_waiting(review);
    else
        report_with_fix(
            error_of("the changes of run %s are kept for review, but the scan of them stopped: %s",
                     review->id, review->scanner.error.what),
            "`agentjail diff` scans them again");
    scan_close(&review->scanner);
}
