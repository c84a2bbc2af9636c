/* SPDX-License-Identifier: MIT */
/*
 * The kernel drops a mount when another mount namespace renames over its mount point or removes it,
 * which is how git and most editors save. So this module looks at every protection whenever a
 * folder above one changes, and mounts those that are down again. It goes by what it sees, not by
 * events, so none can be lost. This narrows the gap but cannot close it, hence the audit at the
 * end.
 */
#include "supervisor/protect/remount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ids.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/report.h"
#include "plan/protect.h"
#include "plan/share_plan.h"
#include "review/held_copy.h"
#include "supervisor/protect/audit.h"
#include "supervisor/protect/config_run.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/notify.h"
#include "supervisor/protect/stub.h"
#include "tiers/tier.h"

#define QUARANTINE "commondir.quarantined"

enum {
    GRACE_MS = 100, /* for an editor or a checkout that removes a file before it writes it */
    /* Looks may take this much of each period. After that, they are spaced out. */
    PERIOD_MS = 100,
    BUDGET_MS = 5,
    PAUSE_MS = 10,
    MAX_LOGGED = 100, /* for each protection */
};

struct status {
    enum protect_state state;
    uint64_t missing_since;
    unsigned remounts;
    ino_t inode; /* of the host's file, if it lies in a held folder */
    struct gap gap;
};

/* The protections of the run's plan, or of a share. */
struct guarded {
    const struct plan *plan;
    struct status *statuses;   /* one for each protection */
    struct share_audit *audit; /* or NULL */
};

static struct {
    const struct plan *plan;
    VEC(struct guarded) sets; /* the run's own comes first */
    struct guarded added;     /* a share that is not mounted yet */
    size_t remounting;        /* which of the sets `call` is for */
    int root;
    bool started;
    struct timer again;
    struct timer grace;
    struct tier_call call; /* the remount */
    bool stale;            /* something may have changed since the last look */
    bool waiting;          /* for `again` */
    uint64_t period;       /* the number of the current PERIOD_MS */
    uint64_t spent;        /* on looks in it */
} remount;

static struct status *status_of(const struct guarded *set, const struct protection *protection)
{
    return &set->statuses[protection - set->plan->protections->list.items];
}

static struct guarded guarded_of(const struct plan *plan)
{
    return (struct guarded){plan, xcalloc(plan->protections->list.count, sizeof(struct status)),
                            NULL};
}

/* Returns the new name, or NULL. A folder in the way is left: removing it could take any time. */
static char *move_aside(int folder, const char *name)
{
    uint32_t nonce;

    if (renameat(folder, name, folder, QUARANTINE) == 0 || errno == ENOENT)
        return xstrdup(QUARANTINE);
    random_fill(&nonce, sizeof(nonce));
    autofree char *other = xasprintf(QUARANTINE ".%08x", nonce);
    return renameat(folder, name, folder, other) == 0 || errno == ENOENT ? take_memory(&other)
                                                                         : NULL;
}

/* The box may have closed the folder, to keep its file there and open the folder at the end. */
static bool quarantine(const char *path)
{
    autofree char *parent = path_parent(path);
    struct stat info;

    if (lstat(path, &info) < 0 && errno != EACCES)
        return true;
    autoclose int folder = file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    if (folder < 0 || fstat(folder, &info) < 0)
        return errno != EACCES;
    if ((info.st_mode & S_IRWXU) != S_IRWXU) {
        autofree char *link = xasprintf("/proc/self/fd/%d", folder);
        (void)!chmod(link, (info.st_mode | S_IRWXU) & ALLPERMS);
    }
    if (!path_exists(path))
        return true;
    autofree char *moved = move_aside(folder, path_name(path));
    if (!moved)
        return false;
    findings_add(path, "quarantined", "would redirect git's config and hooks; renamed to %s",
                 moved);
    return true;
}

static void quarantine_all(const struct guarded *set, bool ending)
{
    vec_each (path, &set->plan->protections->redirects) {
        if (quarantine(*path))
            continue;
        if (!ending)
            die_errno("cannot keep %s from redirecting git", *path);
        findings_add(*path, "changed", "may redirect git's config and hooks, and cannot be moved");
    }
}

/* Where the user cannot create a file, neither can the box, unless it may change the mode. */
static bool is_closed_for_good(const char *path)
{
    autofree char *parent = path_parent(path);
    struct stat info;

    if (errno != EACCES)
        return errno == EROFS || errno == EPERM || errno == ENOENT || errno == ENOTDIR ||
               errno == ELOOP || errno == ENAMETOOLONG;
    bool foreign = stat(parent, &info) == 0 && info.st_uid != geteuid();
    errno = EACCES;
    return foreign;
}

static bool try_stub(const struct protection *protection, struct error *error)
{
    if (stub_place(protection->source, protection->stub) || is_closed_for_good(protection->source))
        return true;
    return error_set_with_fix(
        error,
        error_of("cannot keep the box from creating %s: %s", protection->source, strerror(errno)),
        "make its folder writable, or lift the protection with --unprotect");
}

static void place_stub(const struct protection *protection)
{
    struct error error;

    if (!try_stub(protection, &error))
        die_error(&error);
}

/* A folder that the host removed is not brought back, and so neither is what it held. */
static bool gets_stub(const struct protection *protection)
{
    return protection->stub &&
           (protection->kind != PROTECT_PIN || protection->absent || !remount.started);
}

static bool has_writer(const char *path)
{
    struct stat info;

    if (lstat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return false;
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd >= 0 && file_has_writer(fd);
}

static enum protect_state state_of(const struct protection *protection)
{
    identity_as_box(true);
    enum protect_state state = protect_state(protection, remount.root);
    identity_as_box(false);
    return state;
}

/* The box would go on seeing the old file, and its next commit would undo the host's change. */
static bool was_saved_under_copy(const struct protection *protection, struct status *status)
{
    ino_t before = status->inode;
    struct stat info;

    if (!protection->in_held || protection->kind != PROTECT_READ_ONLY)
        return false;
    status->inode =
        lstat(protection->source, &info) == 0 && S_ISREG(info.st_mode) ? info.st_ino : 0;
    return remount.started && status->inode != before;
}

/* A box that lacks the protection can remove its mount point from the copy that both use. */
static void keep_point(const struct protection *protection, struct status *status)
{
    vec_each (entry, &remount.plan->held->entries) {
        vec_each (point, &entry->points) {
            if (!string_equal(point->path, protection->source))
                continue;
            if (!remount.started) {
                autofree char *path = held_copy_path(&entry->held, point->path);
                notify_above(path);
            } else if (status->state == PROTECT_MISSING &&
                       held_copy_make_point(&entry->held, point)) {
                status->state = state_of(protection);
            }
        }
    }
}

/* Updates a protection's status, and places a stub if one is due. */
static void check(const struct protection *protection, struct status *status)
{
    enum protect_state before = status->state;

    status->state = state_of(protection);
    if (remount.started && status->state != PROTECT_UP &&
        (before == PROTECT_UP || status->state == PROTECT_DOWN))
        status->gap.happened = true;
    if (remount.started && status->state == PROTECT_DOWN && protection->stub)
        stub_adopt(protection->source);
    if (protection->in_held)
        keep_point(protection, status);
    if (status->state != PROTECT_MISSING || !gets_stub(protection))
        return;
    if (before != PROTECT_MISSING)
        status->missing_since = loop_now();
    uint64_t waited = loop_now() - status->missing_since;
    if (remount.started && waited < GRACE_MS) {
        loop_after(&remount.grace, GRACE_MS / 5);
        return;
    }
    place_stub(protection);
    status->state = state_of(protection);
}

static void look_again_after(uint64_t milliseconds)
{
    remount.waiting = true;
    loop_after(&remount.again, milliseconds);
}

/* Records the gaps that the remount has closed. */
static void note_remounted(const struct guarded *set)
{
    vec_each (protection, &set->plan->protections->list) {
        struct status *status = status_of(set, protection);

        /* A path that appeared after the last look has been covered too. */
        if (protection->source && status->state == PROTECT_MISSING &&
            state_of(protection) == PROTECT_UP) {
            status->state = PROTECT_DOWN;
            status->gap.happened |= remount.started;
        }
        if (!protection->source || status->state != PROTECT_DOWN ||
            protection->kind < PROTECT_HELD || !remount.started)
            continue;
        status->gap.writer |= !protection->own && has_writer(protection->source);
        if (protection->link)
            config_run_refresh();
        if (status->remounts++ < MAX_LOGGED)
            findings_log(protection->source, "rearmed");
    }
}

static void on_remounted(struct tier_call *call, const struct error *error)
{
    const struct guarded *set = &remount.sets.items[remount.remounting];

    (void)call;
    if (error)
        die_because(error, "cannot keep the protected paths protected");
    stub_hold();
    note_remounted(set);
    vec_each (redirect, &set->plan->protections->redirects)
        remount.stale |= notify_above(*redirect);
    if (remount.stale)
        look_again_after(0);
}

/* Looks at every protection of a set. True if one is down. */
static bool check_set(const struct guarded *set)
{
    bool down = false;

    vec_each (protection, &set->plan->protections->list) {
        struct status *status = status_of(set, protection);

        if (!protection->source)
            continue;
        check(protection, status);
        down |= was_saved_under_copy(protection, status);
        down |= status->state == PROTECT_DOWN || status->state == PROTECT_UNKNOWN;
        /* A folder that was not watched until now may have changed just before. */
        remount.stale |= status->state != PROTECT_UP && notify_above(protection->source);
    }
    return down;
}

/* The sets take turns, so that one which is always down cannot keep the others waiting. */
static void check_all(void)
{
    size_t count = remount.sets.count;

    vec_each (set, &remount.sets)
        quarantine_all(set, false);
    remount.stale = remount.call.pending;
    if (remount.call.pending)
        return;
    for (size_t left = count; remount.sets.items && left > 0; left--) {
        remount.remounting = (remount.remounting + 1) % count;
        const struct guarded *set = &remount.sets.items[remount.remounting];

        if (check_set(set)) {
            remount.stale |= left > 1;
            box_tier()->reprotect(set->plan, &remount.call);
            return;
        }
    }
    if (remount.stale)
        look_again_after(0);
}

static void on_due(struct timer *timer)
{
    uint64_t began = loop_now();

    (void)timer;
    if (!remount.plan)
        return;
    remount.waiting = false;
    check_all();
    remount.spent += loop_now() - began;
}

static void on_change(void)
{
    uint64_t period = loop_now() / PERIOD_MS;

    if (period != remount.period)
        remount.spent = 0;
    remount.period = period;
    if (remount.waiting)
        return;
    if (remount.spent < BUDGET_MS)
        on_due(NULL);
    else
        look_again_after(PAUSE_MS);
}

void remount_prepare(const struct plan *plan)
{
    remount.plan = plan;
    vec_push(&remount.sets, guarded_of(plan));
    stub_join(plan->policy->workspace);
    quarantine_all(remount.sets.items, false);
    vec_each (protection, &plan->protections->list)
        if (protection->source && gets_stub(protection))
            place_stub(protection);
    audit_prepare(plan);
}

static void watch_folders(const struct protections *protections)
{
    vec_each (protection, &protections->list)
        if (protection->source)
            notify_above(protection->source);
    vec_each (redirect, &protections->redirects)
        notify_above(*redirect);
}

void remount_start(const struct box_fds *box_fds)
{
    remount.call.done = on_remounted;
    remount.root = box_fds->root;
    remount.again.fire = remount.grace.fire = on_due;
    stub_hold();
    notify_start(on_change);
    watch_folders(remount.plan->protections);
    on_due(NULL);
    if (remount.call.pending) {
        struct error error;
        on_remounted(&remount.call, tier_call_await(&remount.call, &error) ? NULL : &error);
    }
    audit_start();
    remount.started = true;
}

bool remount_add(const struct plan *share, struct error *error)
{
    const struct protections *protections = share->protections;
    const struct mount *view = share_plan_view(share);
    struct guarded *set = &remount.added;

    if (protections->list.count + protections->watches.count + protections->redirects.count == 0)
        return true;
    *set = guarded_of(share);
    vec_each (path, &protections->redirects)
        if (!quarantine(*path))
            return error_set(error, "cannot keep %s from redirecting git: %s", *path,
                             strerror(errno));
    vec_each (protection, &protections->list)
        if (protection->source && gets_stub(protection) && !try_stub(protection, error))
            return false;
    stub_hold();
    if (view->kind != MOUNT_WRITE || !path_is_folder(view->source))
        return true;
    set->audit = audit_share_start(share, error);
    return set->audit != NULL;
}

bool remount_guard(const struct plan *share)
{
    if (remount.added.plan != share)
        return false;
    /* What is absent and has no stub was never up, so its absence is no gap. */
    vec_each (protection, &share->protections->list)
        if (protection->absent && !protection->stub)
            status_of(&remount.added, protection)->state = PROTECT_MISSING;
    vec_push(&remount.sets, remount.added);
    remount.added = (struct guarded){0};
    watch_folders(share->protections);
    look_again_after(0);
    return true;
}

void remount_withdraw(const struct plan *share)
{
    if (remount.added.plan != share)
        return;
    if (remount.added.audit)
        audit_share_finish(remount.added.audit, NULL);
    free(remount.added.statuses);
    remount.added = (struct guarded){0};
}

/* `cp` and `mv` put a file into a folder that has the name of their target. */
static void report_filled_stubs(const struct guarded *set)
{
    vec_each (protection, &set->plan->protections->list) {
        struct stat info;

        if (!protection->source || protection->kind != PROTECT_READ_ONLY || !protection->absent ||
            protection->folder || !strchr(path_name(protection->source) + 1, '.') ||
            lstat(protection->source, &info) < 0 || !stub_is_marked(info.st_mode))
            continue;
        autodir DIR *listing = file_open_folder(AT_FDCWD, protection->source);
        if (listing && file_next_entry(listing))
            findings_add(protection->source, "changed",
                         "was an empty folder while the box ran, and a file was put into it");
    }
}

/* For a share that has no audit. */
static void report_gaps(const struct guarded *set)
{
    vec_each (protection, &set->plan->protections->list)
        if (protection->source && status_of(set, protection)->gap.happened &&
            path_exists(protection->source))
            findings_add(protection->source, "changed",
                         "was replaced, which left it unprotected for a moment");
}

static void collect_findings(const struct guarded *set)
{
    autotext struct text gaps = {0};

    vec_each (protection, &set->plan->protections->list)
        record_add(&gaps, &gap_record, &status_of(set, protection)->gap);
    if (set->plan == remount.plan)
        audit_finish(remount.plan, &gaps);
    else if (set->audit)
        audit_share_finish(set->audit, &gaps);
    else
        report_gaps(set);
}

void remount_finish(void)
{
    const struct plan *plan = remount.plan;

    if (!plan)
        return;
    tier_call_cancel(&remount.call);
    if (remount.started) {
        remount.started = false;
        vec_each (set, &remount.sets) {
            quarantine_all(set, true);
            collect_findings(set);
            report_filled_stubs(set);
        }
    }
    remount.plan = NULL;
    stub_leave();
    findings_print(plan->policy->workspace);
}
