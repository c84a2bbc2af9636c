/*
 * The kernel drops a mount when another mount namespace renames over its mount point or removes it,
 * which is how git and most editors save. So the guard looks at every protection whenever a folder
 * above one changes, and mounts those that are down again. It goes by what it sees, not by events,
 * so none can be lost. This narrows the gap but cannot close it, hence the audit at the end.
 */
#include "supervisor/protect/remount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ids.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/report.h"
#include "plan/protect.h"
#include "supervisor/protect/audit.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/notify.h"
#include "supervisor/protect/stub.h"
#include "supervisor/worker.h"

#define QUARANTINE "commondir.quarantined"

enum {
    GRACE_MS = 100, /* for an editor or a checkout that removes a file before it writes it */
    /* A busy folder gets this much of each period; then looks are spaced out. */
    PERIOD_MS = 100,
    BUDGET_MS = 5,
    PAUSE_MS = 10,
    MAX_LOGGED = 100, /* for each protection */
    REMOUNT_MS = 10000,
};

struct post {
    enum protect_state state;
    uint64_t missing_since;
    unsigned rearmed;
    struct gap gap;
};

static struct {
    const struct plan *plan;
    struct post *posts; /* one for each protection */
    int root;
    bool started;
    struct timer again;
    struct timer grace;
    bool waiting; /* for `again` */
    uint64_t period;
    uint64_t spent;
} guard;

static struct post *post_of(const struct protection *protection)
{
    return &guard.posts[protection - guard.plan->protections->list.items];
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

static void quarantine_all(bool ending)
{
    vec_each (path, &guard.plan->protections->redirects) {
        if (quarantine(*path))
            continue;
        autofree char *escaped = string_escaped(*path);
        if (!ending)
            die_errno("cannot keep %s from redirecting git", escaped);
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

static void place_stub(const struct protection *protection)
{
    if (stub_place(protection->source, protection->stub) || is_closed_for_good(protection->source))
        return;
    autofree char *escaped = string_escaped(protection->source);
    die_with_fix(error_of("cannot keep the box from creating %s: %s", escaped, strerror(errno)),
                 "make its folder writable, or lift the protection with --unprotect");
}

/* A folder that the host removed is not brought back, and so neither is what it held. */
static bool gets_stub(const struct protection *protection)
{
    return protection->stub &&
           (protection->kind != PROTECT_PIN || protection->absent || !guard.started);
}

static void mount_in_box(int out)
{
    (void)out;
    box_enter();
    identity_enter();
    protect_mount(guard.plan);
}

static void mount_again(void)
{
    autotext struct text none = {0};
    const char *failure = worker_run((struct worker_job){mount_in_box, REMOUNT_MS, false}, &none);

    if (failure)
        die("cannot keep the protected paths protected: %s", failure);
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
    enum protect_state state = protect_state(protection, guard.root);
    identity_as_box(false);
    return state;
}

/* Brings a post up to date, with a stand-in if that is due. */
static void inspect(const struct protection *protection, struct post *post)
{
    enum protect_state before = post->state;

    post->state = state_of(protection);
    if (guard.started && post->state != PROTECT_UP &&
        (before == PROTECT_UP || post->state == PROTECT_DOWN))
        post->gap.happened = true;
    if (post->state != PROTECT_MISSING || !gets_stub(protection))
        return;
    if (before != PROTECT_MISSING)
        post->missing_since = loop_now();
    uint64_t waited = loop_now() - post->missing_since;
    if (guard.started && waited < GRACE_MS) {
        loop_after(&guard.grace, GRACE_MS / 5);
        return;
    }
    place_stub(protection);
    post->state = state_of(protection);
}

/* True if it began to watch another folder, which may have changed just before. */
static bool patrol(void)
{
    const struct protections *protections = guard.plan->protections;
    bool widened = false;
    bool down = false;

    quarantine_all(false);
    vec_each (protection, &protections->list) {
        struct post *post = post_of(protection);
        if (!protection->source)
            continue;
        inspect(protection, post);
        down |= post->state == PROTECT_DOWN || post->state == PROTECT_UNKNOWN;
        widened |= post->state != PROTECT_UP && notify_above(protection->source);
    }
    if (!down)
        return widened;
    mount_again();
    stub_hold();
    vec_each (protection, &protections->list) {
        struct post *post = post_of(protection);
        /* A path that appeared after the look above has been covered too. */
        if (protection->source && post->state == PROTECT_MISSING &&
            state_of(protection) == PROTECT_UP) {
            post->state = PROTECT_DOWN;
            post->gap.happened |= guard.started;
        }
        if (!protection->source || post->state != PROTECT_DOWN ||
            protection->kind < PROTECT_READ_ONLY || !guard.started)
            continue;
        post->gap.writer |= !protection->own && has_writer(protection->source);
        if (post->rearmed++ < MAX_LOGGED)
            findings_log(protection->source, "rearmed");
    }
    vec_each (redirect, &protections->redirects)
        widened |= notify_above(*redirect);
    return widened;
}

static void look_again_after(uint64_t milliseconds)
{
    guard.waiting = true;
    loop_after(&guard.again, milliseconds);
}

static void on_due(struct timer *timer)
{
    uint64_t began = loop_now();

    (void)timer;
    if (!guard.plan)
        return;
    guard.waiting = false;
    if (patrol())
        look_again_after(0);
    guard.spent += loop_now() - began;
}

static void on_change(void)
{
    uint64_t period = loop_now() / PERIOD_MS;

    if (period != guard.period)
        guard.spent = 0;
    guard.period = period;
    if (guard.waiting)
        return;
    if (guard.spent < BUDGET_MS)
        on_due(NULL);
    else
        look_again_after(PAUSE_MS);
}

void remount_prepare(const struct plan *plan)
{
    guard.plan = plan;
    guard.posts = xcalloc(plan->protections->list.count, sizeof(*guard.posts));
    stub_join(plan->policy->workspace);
    quarantine_all(false);
    vec_each (protection, &plan->protections->list)
        if (protection->source && gets_stub(protection))
            place_stub(protection);
    audit_prepare(plan);
}

void remount_start(const struct box_fds *box_fds)
{
    const struct protections *protections = guard.plan->protections;

    guard.root = box_fds->root;
    guard.again.fire = guard.grace.fire = on_due;
    stub_hold();
    notify_start(on_change);
    vec_each (protection, &protections->list)
        if (protection->source)
            notify_above(protection->source);
    vec_each (redirect, &protections->redirects)
        notify_above(*redirect);
    on_due(NULL);
    audit_start();
    guard.started = true;
}

static void collect_findings(void)
{
    autotext struct text gaps = {0};

    vec_each (protection, &guard.plan->protections->list)
        record_add(&gaps, &gap_record, &post_of(protection)->gap);
    audit_finish(guard.plan, &gaps);
}

void remount_finish(void)
{
    const struct plan *plan = guard.plan;

    if (!plan)
        return;
    if (guard.started) {
        guard.started = false;
        quarantine_all(true);
        collect_findings();
    }
    guard.plan = NULL;
    stub_leave();
    findings_print(plan->policy->workspace);
}
