#include "supervisor/protect/review_run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "plan/protect.h"
#include "plan/review_plan.h"
#include "review/review_changes.h"
#include "review/review_check.h"
#include "supervisor/ending.h"
#include "supervisor/events/log.h"
#include "supervisor/protect/stub.h"

enum {
    NAP_NS = 250000,
    MAX_NAPS = 100,
};

static struct {
    struct review *review;
    bool started;
} run;

/* The innermost layer that a host path lies in, or NULL. */
static const struct review_layer *layer_of(const char *path)
{
    const struct review_layer *found = NULL;

    vec_each (layer, &run.review->layers)
        if (path_within(path, layer->root) && (!found || path_within(layer->root, found->root)))
            found = layer;
    return found;
}

static void make_layer(struct mount *view)
{
    struct review *review = run.review;
    struct stat info;

    view->layer = review_store_layer_path(review, review_store_add_layer(review, view->source));
    autoclose int folder = host_make_folder(view->layer);
    /* The upper folder is what the box sees as the top one. */
    if (folder < 0 || stat(view->source, &info) < 0 || mkdirat(folder, OVERLAY_UPPER, 0700) < 0 ||
        fchmodat(folder, OVERLAY_UPPER, info.st_mode & ALLPERMS, 0) < 0 ||
        mkdirat(folder, OVERLAY_WORK, 0700) < 0 || mkdirat(folder, OVERLAY_STUBS, 0700) < 0)
        die_errno("--review: cannot create %s", view->layer);
}

/*
 * The stub is made even if the host has the path now. The host may remove it during the run, and
 * nothing mounts a protection again on an overlay.
 */
static void place_stub(const struct review_layer *layer, const struct protection *protection)
{
    autofree char *folder = review_store_layer_path(run.review, layer);
    autofree char *path = xasprintf("%s/" OVERLAY_STUBS "/%s", folder,
                                    path_relative(protection->source, layer->root));
    enum stub kind = protection->stub ? protection->stub : STUB_SOCKET;

    if (protection->kind < PROTECT_READ_ONLY ||
        (!protection->stub && !(protection->kind == PROTECT_HIDE && protection->absent)))
        return;
    if (!review_store_make_way(run.review->folder, path_relative(path, run.review->path)) ||
        !stub_make(AT_FDCWD, path, kind))
        die_errno("--review: cannot write in %s", folder);
}

static void mark(enum mark_kind kind, const char *path)
{
    vec_push(&run.review->marks, (struct mark){(char)kind, xstrdup(path)});
}

/* The host's renames do not reach the mounts on an overlay, so those need no remounting. */
static void take_over_protections(struct plan *plan)
{
    static const enum mark_kind marks[] = {
        [PROTECT_PIN] = MARK_PINNED,
        [PROTECT_RW_HOLE] = MARK_OPEN,
        [PROTECT_READ_ONLY] = MARK_PROTECTED,
        [PROTECT_HIDE] = MARK_PROTECTED,
    };
    struct protections *protections = plan->protections;
    size_t kept = 0;

    vec_each (protection, &protections->list) {
        const struct review_layer *layer = protection->source ? layer_of(protection->source) : NULL;
        if (!layer)
            continue;
        mark(marks[protection->kind], protection->source);
        if (plan_covering(plan, protection->path)->layer) {
            place_stub(layer, protection);
            release_memory(&protection->source);
        }
    }
    vec_each (path, &protections->redirects) {
        if (layer_of(*path)) {
            mark(MARK_PROTECTED, *path);
            free(*path);
        } else {
            protections->redirects.items[kept++] = *path;
        }
    }
    protections->redirects.count = kept;
    kept = 0;
    vec_each (watch, &protections->watches) {
        if (layer_of(watch->path)) {
            mark(watch->guarded ? MARK_PROTECTED : MARK_WATCHED, watch->path);
            free(watch->path);
        } else {
            protections->watches.items[kept++] = *watch;
        }
    }
    protections->watches.count = kept;
}

static bool is_reviewed(const struct mount *view)
{
    return view->kind == MOUNT_WRITE && view->purpose == FOR_WORKSPACE;
}

void review_prepare(struct plan *plan)
{
    const char *workspace = plan->policy->workspace;

    if (!plan->policy->review)
        return;
    vec_each (view, &plan->mounts)
        if (is_reviewed(view))
            review_check_view(plan, view->source);
    run.review = review_store_create(log_run(), workspace);
    review_check_store(run.review->folder);
    vec_each (view, &plan->mounts)
        if (is_reviewed(view) && string_equal(view->source, workspace))
            make_layer(view);
    vec_each (view, &plan->mounts)
        if (is_reviewed(view) && !view->layer)
            make_layer(view);
    take_over_protections(plan);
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
