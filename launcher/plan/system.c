/* SPDX-License-Identifier: MIT */
/*
 * A path is the user's if the user owns it, or can read it only through a group. Reading all of
 * /usr would take seconds, so such paths are found in two ways. The way to each place that the user
 * is known to work in is checked at any depth, and the folders that administrators fill by hand are
 * searched breadth first, to a fixed depth.
 *
 * Root owns the system too, so ownership says nothing there. What counts as root's own is the whole
 * folder in /opt or the like that holds one of those known places.
 */
#include "plan/system.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/stall.h"
#include "host/host.h"
#include "host/places.h"

enum {
    MAX_LEFT_OUT = 1000,
    MAX_ENTRIES = 4096, /* read below the top level of one searched folder */
    FILE_LEVELS = 2,    /* further down, only folders are examined */
};

/* These are never left out as a whole, whoever owns them. */
static const struct searched {
    const char *path;
    unsigned levels;
    bool add_ons; /* the system works without anything that is in it */
} searched[] = {
    {"/opt", 4, true},  {"/usr/local", 3, true}, {"/usr/src", 1, true},
    {"/usr", 1, false}, {"/etc", 1, false},
};

/* Variables that name where the user or a CI job keeps things. */
static const char *const place_variables[] = {
    "XDG_*_HOME", "XDG_RUNTIME_DIR", "TMPDIR",       "GITHUB_*",  "RUNNER_*",
    "CI_*_DIR",   "BUILDKITE_*PATH", "JENKINS_HOME", "WORKSPACE", "AGENT_*DIRECTORY",
};

/* Installers often leave the user as the owner of what is in these. */
static const char *const package_folders[] = {"bin",     "sbin",  "lib",          "lib[36][24]",
                                              "libexec", "share", "node_modules", "include"};

struct survey {
    struct plan *plan;
    bool is_admin;   /* the user owns the system's own files */
    strings named;   /* canonical paths that the user asked to show or to hide */
    strings on_path; /* as spelled */
    unsigned left_out;
};

struct pending {
    char *path;
    unsigned level; /* of its entries */
    unsigned last_level;
    bool packaged;
};

static bool matches(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static bool is_package_folder(const char *path)
{
    return matches(path_name(path), package_folders, ARRAY_LEN(package_folders));
}

static const struct searched *find_searched(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(searched); i++)
        if (string_equal(path, searched[i].path))
            return &searched[i];
    return NULL;
}

/* The system folder through which the box would see `path`, or NULL. */
static const struct mount *system_view(const struct plan *plan, const char *path)
{
    const struct mount *view = plan_covering(plan, path);

    return view && view->kind == MOUNT_READ && view->purpose == FOR_SYSTEM ? view : NULL;
}

/* Whether the user has rights to it that others lack. */
static bool is_private(const struct survey *survey, const struct stat *info)
{
    if (info->st_mode & S_IROTH)
        return false;
    return info->st_uid == survey->plan->identity->host_uid ||
           ((info->st_mode & (S_IRGRP | S_IXGRP)) && !survey->plan->identity->shifted &&
            (info->st_gid == getegid() || group_member(info->st_gid)));
}

static bool is_users(const struct survey *survey, const struct stat *info)
{
    return is_private(survey, info) ||
           (!survey->is_admin && info->st_uid == survey->plan->identity->host_uid);
}

static void leave_out(struct survey *survey, const char *path, mode_t mode)
{
    const struct mount *view = system_view(survey->plan, path);

    if (!view || string_equal(view->target, path))
        return;
    vec_each (named, &survey->named)
        if (path_within(path, *named))
            return;
    if (++survey->left_out > MAX_LEFT_OUT)
        die_with_fix(error_of("more than %d paths in system folders such as %s are yours, and a "
                              "box leaves each out",
                              MAX_LEFT_OUT, view->target),
                     "move them into one folder, or use --hide or --ro on the folder above them");
    plan_add(survey->plan, S_ISDIR(mode) ? MOUNT_EMPTY : MOUNT_TEXT, FOR_LEFT_OUT, path, NULL,
             view->origin);
}

static bool is_add_on(const char *path)
{
    autofree char *parent = path_parent(path);
    const struct searched *folder = find_searched(parent);

    return folder && folder->add_ons && !is_package_folder(path);
}

static void check_way_to(struct survey *survey, const char *place)
{
    autowalk struct path_walk walk = path_walk(place);

    vec_each (step, &walk.steps)
        if (!step->target && !find_searched(step->path) &&
            (is_users(survey, &step->info) || (survey->is_admin && is_add_on(step->path))))
            leave_out(survey, step->path, step->info.st_mode);
}

static void check_known_places(struct survey *survey)
{
    const struct policy *policy = survey->plan->policy;
    const char *places[] = {policy->workspace, policy->folder, places_home(), places_state(),
                            places_config()};

    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        check_way_to(survey, places[i]);
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        autofree char *name =
            equals && equals[1] == '/' ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;

        if (name && matches(name, place_variables, ARRAY_LEN(place_variables)))
            check_way_to(survey, equals + 1);
    }
}

static bool is_worth_a_look(const struct pending *folder, unsigned char type)
{
    return type == DT_DIR || (type != DT_LNK && folder->level <= FILE_LEVELS && !folder->packaged);
}

static bool stays_out(const struct survey *survey, const struct pending *folder,
                      const struct stat *info)
{
    if (!is_users(survey, info))
        return false;
    /* A rootless container gives the user /etc/hosts and its like. */
    bool serves_all =
        folder->packaged ||
        (!S_ISDIR(info->st_mode) &&
         (string_equal(folder->path, "/etc") || strings_contain(&survey->on_path, folder->path)));

    return !serves_all || is_private(survey, info);
}

static struct pending descend(const struct pending *folder, char *path)
{
    struct pending inner = {path, folder->level + 1, folder->last_level, is_package_folder(path)};

    if (inner.packaged)
        inner.last_level = inner.level;
    return inner;
}

static void search(struct survey *survey, const struct searched *top)
{
    VEC(struct pending) queue = {0};
    autotext struct text path = {0};
    unsigned entries = 0;

    vec_push(&queue, (struct pending){xstrdup(top->path), 1, top->levels, false});
    for (size_t i = 0; i < queue.count; i++) {
        const struct pending folder = queue.items[i];
        autofree char *owned = folder.path;
        autodir DIR *listing = entries < MAX_ENTRIES && system_view(survey->plan, owned)
                                   ? file_open_folder(AT_FDCWD, owned)
                                   : NULL;
        struct stat info;
        /* An installed package is large, and the user's things lie at its top if anywhere. */
        bool descends = listing && folder.level < folder.last_level &&
                        (i == 0 || fstatat(dirfd(listing), "bin", &info, AT_SYMLINK_NOFOLLOW) < 0);

        for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
            if (i > 0 && ++entries >= MAX_ENTRIES)
                break;
            if (!is_worth_a_look(&folder, entry->d_type))
                continue;
            text_clear(&path);
            text_add(&path, owned);
            text_add(&path, "/");
            text_add(&path, entry->d_name);
            if (stall_at(path.data)) {
                vec_push(&survey->plan->partly_searched, xstrdup(path.data));
                continue;
            }
            if ((i == 0 && entry->d_type == DT_DIR && find_searched(path.data)) ||
                fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
                continue;
            if (stays_out(survey, &folder, &info))
                leave_out(survey, path.data, info.st_mode);
            else if (descends && S_ISDIR(info.st_mode) && !string_ends_with(path.data, "bin"))
                vec_push(&queue, descend(&folder, xstrdup(path.data)));
        }
    }
    if (entries >= MAX_ENTRIES)
        vec_push(&survey->plan->partly_searched, xstrdup(top->path));
    free(queue.items);
}

void system_plan(struct plan *plan)
{
    vec_each (entry, &plan->policy->paths)
        if (entry->kind == PATH_SYSTEM)
            plan_show(plan, entry->path, MOUNT_READ, FOR_SYSTEM, entry->origin);
}

static bool is_named(const struct policy_path *line)
{
    return line->kind == PATH_READ || line->kind == PATH_WRITE ||
           (line->kind == PATH_SYSTEM && line->layer > LAYER_BASE);
}

void system_leave_out(struct plan *plan)
{
    struct survey survey = {.plan = plan};
    struct stat info;

    survey.is_admin = stat("/etc", &info) == 0 && info.st_uid == plan->identity->uid;
    vec_each (folder, host_search_path())
        vec_push(&survey.on_path, path_join("/", *folder));
    vec_each (line, &plan->policy->paths) {
        autofree char *real = is_named(line) ? path_canonical(line->path) : NULL;
        if (real && system_view(plan, real))
            vec_push(&survey.named, take_memory(&real));
    }
    vec_each (hidden, &plan->hidden)
        if (system_view(plan, hidden->path))
            vec_push(&survey.named, xstrdup(hidden->path));
    check_known_places(&survey);
    /* A shifted box is a stranger on the host, so the kernel keeps it from private files. */
    for (size_t i = 0; i < ARRAY_LEN(searched) && !plan->identity->shifted; i++)
        if (!stall_at(searched[i].path))
            search(&survey, &searched[i]);
    strings_free(&survey.named);
    strings_free(&survey.on_path);
}

bool system_is_left_out(const struct plan *plan, const char *path)
{
    const struct mount *cover = plan_covering(plan, path);

    return cover && cover->purpose == FOR_LEFT_OUT;
}

bool system_leaves_out_part(const struct plan *plan, const char *folder)
{
    vec_each (mount, &plan->mounts)
        if (mount->purpose == FOR_LEFT_OUT && path_within(mount->target, folder))
            return true;
    return false;
}
