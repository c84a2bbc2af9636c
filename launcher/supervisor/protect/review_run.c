#include "supervisor/protect/review_run.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "plan/review_plan.h"
#include "review/review_changes.h"
#include "review/review_check.h"
#include "supervisor/ending.h"
#include "supervisor/protect/stub.h"

enum {
    NAP_NS = 250000,
    MAX_NAPS = 100,
};

static struct {
    struct review *review;
    bool started;
} run;

static void make_layer(const char *root)
{
    autofree char *path =
        review_store_layer_path(run.review, review_store_add_layer(run.review, root));
    autoclose int folder = host_make_folder(path);
    struct stat info;

    /* The upper folder is what the box sees as the top one. */
    if (folder < 0 || stat(root, &info) < 0 || mkdirat(folder, OVERLAY_UPPER, 0700) < 0 ||
        fchmodat(folder, OVERLAY_UPPER, info.st_mode & ALLPERMS, 0) < 0 ||
        mkdirat(folder, OVERLAY_WORK, 0700) < 0 || mkdirat(folder, OVERLAY_STUBS, 0700) < 0)
        die_errno("--review: cannot create %s", path);
}

void review_prepare(const struct plan *plan)
{
    if (!plan->review)
        return;
    vec_each (root, &plan->review->roots)
        review_check_view(plan, *root);
    run.review = review_store_create(plan->run_id, plan->policy->workspace);
    review_check_store(run.review->folder);
    vec_each (root, &plan->review->roots)
        make_layer(*root);
    vec_each (stub, &plan->review->stubs)
        if (!review_store_make_way(run.review->folder,
                                   path_relative(stub->path, run.review->path)) ||
            !stub_make(AT_FDCWD, stub->path, stub->kind))
            die_errno("--review: cannot write in %s", run.review->path);
    run.review->marks = plan->review->marks;
    review_store_save(run.review);
    /* The scanner lists the host while the box is built. */
    review_changes_begin_start(run.review);
}

/* Files are stamped by a clock that lags by up to a tick, and no later edit may look earlier. */
void review_start(void)
{
    struct timespec now;

    if (!run.review)
        return;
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

void review_finish(void)
{
    struct review *review = run.review;

    if (!review)
        return;
    if (!run.started) {
        scan_close(&review->scanner);
        review_store_remove(review);
        return;
    }
    review_store_tidy(review);
    if (review_changes_find(review, is_interrupted))
        report_waiting(review);
    else
        report_with_fix(
            error_of("the changes of run %s are kept for review, but the scan of them stopped: %s",
                     review->id, review->scanner.error.what),
            "`agentjail diff` scans them again");
    scan_close(&review->scanner);
}
