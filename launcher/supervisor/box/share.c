/* SPDX-License-Identifier: MIT */
#include "supervisor/box/share.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "plan/share_plan.h"
#include "plan/survey.h"
#include "policy/machine.h"
#include "supervisor/box/box.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/protect/remount.h"
#include "supervisor/secrets/secrets.h"

enum {
    MAX_SHARES = 1000,
    PLAN_MS = 30000,
    MAX_RECORD_BYTES = 64 << 20,
};

/* A mount keeps the file that it was made from, also once the host has another at that path. */
struct shared {
    char *path;
    struct stat file;
    bool replaced;
};

static VEC(struct shared) shared;
static const struct plan *first_plan; /* NULL unless the box runs */
static struct plan plan;              /* the same, with the mounts of the shares so far */
static unsigned count;
static VEC(struct share_request *) waiting; /* the first is under way */
static struct timer turn;

static struct {
    struct plan *share;
    int records;
    char *change;
    struct stat file;
    bool aside; /* the box has an outdated file or folder in its place */
    struct tier_call call;
    struct receipt receipt;
} current = {.records = -1};

static void conclude(const struct error *failure)
{
    struct share_request *request = waiting.items[0];
    struct error error;

    tier_call_cancel(&current.call);
    receipt_cancel(&current.receipt);
    release_fd(&current.records);
    release_memory(&current.change);
    if (current.share) {
        remount_withdraw(current.share);
        share_plan_free(current.share);
    }
    release_memory(&current.share);
    memmove(waiting.items, waiting.items + 1, --waiting.count * sizeof(void *));
    if (waiting.count > 0)
        loop_after(&turn, 0);
    if (failure)
        error_set_because(&error, failure, "cannot share %s", request->path);
    request->done(request, failure ? &error : NULL);
}

static char *describe_differences(const struct plan *share)
{
    const char *example = NULL;
    size_t closed = 0;

    vec_each (protection, &share->protections->list) {
        if (protection->kind != PROTECT_READ_ONLY || protection->mask)
            continue;
        example = example ?: protection->source;
        closed++;
    }
    if (!example || share_plan_view(share)->kind != MOUNT_WRITE)
        return NULL;
    return xasprintf("%s %s read-only. Changes there are held only in a path that --rw names.",
                     example, closed > 1 ? "and other protected paths are" : "is protected, and");
}

static void on_mounted(struct tier_call *call, const struct error *failure)
{
    struct share_request *request = waiting.items[0];

    if (failure) {
        conclude(failure);
        return;
    }
    const struct mount *view = share_plan_view(current.share);
    autofree char *note = describe_differences(current.share);
    autofree char *target = xstrdup(view->target);

    vec_push(&shared, (struct shared){xstrdup(view->source), current.file, false});
    share_plan_merge(&plan, current.share);
    event_emit(&(struct event){.kind = EVENT_POLICY, .subject = current.change, .logged = true});
    if (remount_guard(current.share))
        current.share = NULL;
    request->place = call->result && !current.aside ? request->path : target;
    request->note = current.aside ? "It was replaced since it was shared, and the box keeps the "
                                    "old one at that path."
                                  : note;
    conclude(NULL);
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct error error = error_of("the change cannot be written to the log");

    (void)receipt;
    if (!written) {
        conclude(&error);
        return;
    }
    current.call.done = on_mounted;
    box_tier()->share(current.share, &current.call);
}

static void declare_writable(const struct plan *share)
{
    const char *path = share_plan_view(share)->source;

    host_add_writable(path);
    vec_each (protection, &share->protections->list)
        if (protection->git_config && protection->source && protection->kind >= PROTECT_HELD)
            host_add_git_config(protection->source, true);
    host_record_writable();
    secrets_note_writable(path);
}

static void on_planned(struct tier_call *call, const struct error *failure)
{
    const struct mount *view = share_plan_view(current.share);
    autotext struct text records = {0};
    struct error error = error_of("its protections cannot be read back");

    (void)call;
    if (failure || lseek(current.records, 0, SEEK_SET) < 0 ||
        !file_read_fd(current.records, MAX_RECORD_BYTES, &records) ||
        !share_plan_take(current.share, &records)) {
        conclude(failure ?: &error);
        return;
    }
    if (view->kind == MOUNT_WRITE)
        declare_writable(current.share);
    if (!remount_add(current.share, &error)) {
        conclude(&error);
        return;
    }
    current.change = xasprintf("%s = %s", view->kind == MOUNT_WRITE ? "rw" : "ro", view->source);
    current.receipt.done = on_logged;
    log_commit(&(struct event){.kind = EVENT_POLICY, .subject = current.change}, &current.receipt);
}

/* Planning dies at a fault, and repeats the warnings of the start. */
static int plan_in_child(const void *context)
{
    struct scan scanner = {.mode = SCANNER_EVERYWHERE};
    autotext struct text records = {0};

    (void)context;
    loop_init();
    autoclose int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null < 0 || dup2(null, STDERR_FILENO) < 0)
        die_errno("cannot open /dev/null");
    survey_use(&scanner);
    share_plan_protect(&plan, current.share, &records);
    scan_close(&scanner);
    survey_use(NULL);
    if (!file_write_all(current.records, records.data, records.length))
        die_errno("cannot hand over its protections");
    return 0;
}

/* Where the box has a path that needs no new mount. */
static char *known_place(const char *path)
{
    autofree char *real = path_canonical(path);

    for (size_t i = plan.mounts.count; i-- > 0;) {
        const struct mount *mount = &plan.mounts.items[i];

        if (mount->kind != MOUNT_LINK && mount->purpose == FOR_USER && mount->source &&
            path_within(real, mount->source))
            return path_join(mount->target, path_relative(real, mount->source));
    }
    return take_memory(&real);
}

/* Takes the shares around `path` that the host has replaced out of the plan. True if it has any. */
static bool forget_replaced(const char *path)
{
    autofree char *real = path_canonical(path);
    bool any = false;
    struct stat now;

    vec_each (one, &shared) {
        if (!path_within(real, one->path))
            continue;
        if (!one->replaced && lstat(one->path, &now) == 0 &&
            (now.st_dev != one->file.st_dev || now.st_ino != one->file.st_ino)) {
            one->replaced = true;
            share_plan_forget(&plan, one->path);
        }
        any |= one->replaced;
    }
    return any;
}

static void begin(struct timer *timer)
{
    struct share_request *request = waiting.items[0];
    struct error error = error_of("a run can share %d paths at most", MAX_SHARES);

    (void)timer;
    current.aside = forget_replaced(request->path);
    current.share = xcalloc(1, sizeof(*current.share));
    if (count == MAX_SHARES ||
        !share_plan_mounts(&plan, request->path, request->writable ? MOUNT_WRITE : MOUNT_READ,
                           current.share, &error)) {
        conclude(&error);
        return;
    }
    if (current.share->mounts.count == 0) {
        autofree char *place = known_place(request->path);

        request->place = place;
        request->note = "It had that access already, so nothing has changed.";
        conclude(NULL);
        return;
    }
    if ((current.aside || !box_tier()->shares_in_place(&plan, share_plan_view(current.share))) &&
        !share_plan_displace(current.share, count + 1, &error)) {
        conclude(&error);
        return;
    }
    while (current.aside && current.share->mounts.count > 1)
        plan_remove(current.share, 0); /* the symlinks, whose places are taken */
    if (lstat(share_plan_view(current.share)->source, &current.file) < 0)
        current.file = (struct stat){0};
    count++;
    current.records = memfd_create("protections", MFD_CLOEXEC);
    current.call.done = on_planned;
    tier_call_fork(&current.call,
                   (struct tier_job){plan_in_child, NULL, {current.records}, PLAN_MS, false});
}

/* The run's own plan stays as it is, since other modules point into it. */
static void copy_plan(void)
{
    plan = *first_plan;
    memset(&plan.mounts, 0, sizeof(plan.mounts));
    vec_each (mount, &first_plan->mounts)
        vec_push(&plan.mounts, *mount);
}

void share_submit(struct share_request *request)
{
    struct error error = error_of("the box is not running");

    if (!first_plan ||
        !machine_permits(first_plan->policy, request->writable ? "rw" : "ro", &error)) {
        request->done(request, &error);
        return;
    }
    if (!plan.policy)
        copy_plan();
    vec_push(&waiting, request);
    turn.fire = begin;
    if (waiting.count == 1)
        loop_after(&turn, 0);
}

const char *share_path_within(const char *folder)
{
    const char *found = NULL;

    vec_each (one, &shared)
        if (path_within(one->path, folder) && !string_equal(found, folder))
            found = one->path;
    return found;
}

void share_start(const struct plan *run_plan)
{
    first_plan = run_plan;
}

void share_finish(void)
{
    struct error error = error_of("the box has ended");

    first_plan = NULL;
    while (waiting.count > 0)
        conclude(&error);
    loop_cancel(&turn);
}
