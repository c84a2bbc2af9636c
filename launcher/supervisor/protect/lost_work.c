/* SPDX-License-Identifier: MIT */
/*
 * The folders around the workspace look like the host's, but belong to the box. So do those around
 * any other mount. This module lists them and the home at exit. It reads only names and times,
 * follows no symlink, and stops after a fixed number of entries.
 */
#include "supervisor/protect/lost_work.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "host/places.h"
#include "plan/home.h"
#include "supervisor/box/share.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    MAX_ENTRIES = 20000,
    MAX_ENTRIES_EACH = 1000, /* in one folder that may hold work, with all beneath it */
    MAX_DEPTH = 32,
    MAX_PRINTED = 8,
};

/* Tools make these by themselves. The case is ignored. */
static const char *const temporary_names[] = {
    "tmp", "temp", "*.tmp",        "cache",     "caches", "*[-_.]cache", "__pycache__",
    "go",  "snap", "node_modules", "nltk_data", "pkg",    "*-debug.log", "nohup.out",
};

static struct {
    const struct plan *plan;
    int home;
    int parent; /* of the workspace, if that is private and outside the home */
    bool started;
    struct timespec start;
    int budget;
    strings found;
} lost = {.parent = -1};

static bool is_new(const struct stat *info)
{
    return info->st_ctim.tv_sec != lost.start.tv_sec ? info->st_ctim.tv_sec > lost.start.tv_sec
                                                     : info->st_ctim.tv_nsec >= lost.start.tv_nsec;
}

static bool is_beside_workspace(const char *path)
{
    autofree char *folder = path_parent(path);
    autofree char *parent = path_parent(lost.plan->policy->workspace);

    return string_equal(folder, parent) && !string_equal(folder, lost.plan->home);
}

/* A repository is work whatever its name, unless it is among the home's dot files. */
static bool looks_temporary(int folder, const char *path)
{
    const char *home = lost.plan->home;
    autofree char *repository = xasprintf("%s/.git", path_name(path));
    struct stat info;

    if (path_within(path, home) && *path_relative(path, home) == '.' && !is_beside_workspace(path))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(temporary_names); i++)
        if (fnmatch(temporary_names[i], path_name(path), FNM_CASEFOLD) == 0)
            return fstatat(folder, path_name(path), &info, AT_SYMLINK_NOFOLLOW) < 0 ||
                   !S_ISDIR(info.st_mode) ||
                   fstatat(folder, repository, &info, AT_SYMLINK_NOFOLLOW) < 0;
    return false;
}

/* Whether the box wrote a file there. Past the limits, a changed folder counts as one. */
static bool holds_work(int folder, const char *name, unsigned depth, int *budget)
{
    struct stat info;

    lost.budget--;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (!S_ISDIR(info.st_mode))
        return S_ISREG(info.st_mode) && is_new(&info);
    autodir DIR *listing = depth < MAX_DEPTH ? file_open_folder(folder, name) : NULL;
    for (const struct dirent *entry; listing && --*budget > 0;) {
        if (!(entry = file_next_entry(listing)))
            return false;
        if (holds_work(dirfd(listing), entry->d_name, depth + 1, budget))
            return true;
    }
    return is_new(&info);
}

enum place {
    PLACE_FREE,
    PLACE_PLANNED, /* agentjail itself put something there */
    PLACE_ABOVE,   /* the host has a folder there, of which the box sees only a part */
};

static enum place place_of(const char *path)
{
    const char *shared = share_path_within(path);
    enum place place = shared ? PLACE_ABOVE : PLACE_FREE;

    if (string_equal(shared, path))
        return PLACE_PLANNED;
    vec_each (line, &lost.plan->policy->paths)
        if ((line->kind == PATH_COPY || line->kind == PATH_LOGIN) && string_equal(line->path, path))
            return PLACE_PLANNED;
    vec_each (mount, &lost.plan->mounts) {
        if (mount->kind == MOUNT_PIN || !path_within(mount->target, path))
            continue;
        if (string_equal(mount->target, path))
            return PLACE_PLANNED;
        place = PLACE_ABOVE;
    }
    return place;
}

static void search(int parent, const char *name, const char *folder)
{
    autodir DIR *listing = file_open_folder(parent, name);

    for (const struct dirent *entry;
         listing && lost.budget-- > 0 && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);

        if (!path_within(lost.plan->policy->workspace, path) &&
            looks_temporary(dirfd(listing), path))
            continue;
        enum place place = place_of(path);
        if (place == PLACE_ABOVE)
            search(dirfd(listing), entry->d_name, path);
        else if (place == PLACE_FREE &&
                 holds_work(dirfd(listing), entry->d_name, 0, &(int){MAX_ENTRIES_EACH}))
            vec_push(&lost.found, take_memory(&path));
    }
}

void lost_work_prepare(const struct plan *plan)
{
    lost.plan = plan;
}

void lost_work_start(const struct box_fds *box_fds)
{
    autofree char *parent = path_parent(lost.plan->policy->workspace);
    const struct mount *cover = plan_covering(lost.plan, parent);

    lost.home = box_fds->home;
    /* /tmp itself is plainly temporary, but a folder of projects in it is not. */
    if (cover && cover->kind == MOUNT_PRIVATE && cover->purpose != FOR_HOME &&
        !string_equal(cover->target, parent)) {
        identity_as_box(true);
        lost.parent = file_open_exact(box_fds->root, parent + 1, O_PATH | O_DIRECTORY, 0);
        identity_as_box(false);
    }
    /* Files are stamped by this clock, or by a finer one that is never behind it. */
    clock_gettime(CLOCK_REALTIME_COARSE, &lost.start);
    lost.started = true;
}

static void print(void)
{
    const struct plan *plan = lost.plan;
    const char *first = lost.found.items[0];
    bool kept = plan->policy->home == HOME_KEEP && path_within(first, plan->home);
    strings rows = {0};
    struct error heading;

    for (size_t i = 0; i < lost.found.count && i < MAX_PRINTED; i++)
        vec_push(&rows, places_abbreviate(lost.found.items[i], NULL));
    if (lost.found.count > MAX_PRINTED)
        vec_push(&rows, xasprintf("and %zu more", lost.found.count - MAX_PRINTED));
    if (kept && plan->review) {
        heading = error_of("written outside the workspace, and so deleted with the review");
    } else if (kept) {
        autofree char *home = home_kept_path(plan->policy);
        autofree char *name = places_abbreviate(home, NULL);
        heading =
            error_of("written outside the workspace, and so only in the kept home (%s)", name);
    } else {
        heading = error_of("written outside the workspace, and so lost with the box");
    }
    error_set_with_fix(
        &heading, heading,
        "work in the workspace, or make the folder on the host and pass it with --rw");
    pty_relay_prepare_findings();
    report_rows(heading, &rows);
    strings_free(&rows);
}

void lost_work_finish(void)
{
    if (!lost.started)
        return;
    const struct plan *plan = lost.plan;
    autofree char *parent = path_parent(plan->policy->workspace);

    lost.started = false;
    lost.budget = MAX_ENTRIES;
    identity_as_box(true);
    if (lost.parent >= 0)
        search(lost.parent, ".", parent);
    search(lost.home, ".", plan->home);
    identity_as_box(false);
    release_fd(&lost.parent);
    if (lost.found.count > 0)
        print();
    strings_free(&lost.found);
}
