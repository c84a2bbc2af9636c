/* SPDX-License-Identifier: MIT */
/*
 * A copy gets the original's time, by which agents find the latest conversation. That time is also
 * its stamp, so a copy that still has it is unchanged and may be replaced. One more stamp for each
 * folder says when it was last searched, so that a start reads only the files that are new.
 */
#include "supervisor/home/home_history.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/exposure.h"
#include "plan/home.h"
#include "plan/home_lock.h"
#include "plan/survey.h"
#include "policy/agent_setup.h"
#include "policy/values.h"
#include "supervisor/home/home_store.h"

enum {
    MAX_DEPTH = 6,
    MAX_ENTRIES = 200000,
    KEPT_BUDGET = 256 << 20,     /* bytes for one folder at one start */
    DISCARDED_BUDGET = 64 << 20, /* such a home is in memory */
    HEAD_SIZE = 1 << 16,         /* searched for the field that names the project */
    MAX_SLUG = 200,              /* Claude Code cuts a longer one here, and adds a hash */
    CLOCK_SLACK_S = 2,           /* a file's times are coarser than the clock */
};

struct record {
    char *real;
    char *file; /* relative to the home */
    struct stat info;
};

struct import {
    const struct plan *plan;
    int home;
    const char *field; /* of a conversation's first lines, which names its folder; or NULL */
    bool is_mixed;     /* the folder serves every project, so a file must have the field */
    time_t since;
    unsigned entries;
    VEC(struct record) records;
};

static uint64_t stamp_of(const struct stat *info)
{
    uint64_t version[] = {(uint64_t)info->st_size, (uint64_t)info->st_mtim.tv_sec,
                          (uint64_t)info->st_mtim.tv_nsec};

    return home_store_digest(version, sizeof(version));
}

/* Whether the JSON string that starts at `at` is the workspace, or a folder in it. */
static bool names_workspace(const char *at, const char *workspace)
{
    if (*at++ != '"')
        return false;
    for (; *workspace; workspace++) {
        at += *at == '\\';
        if (*at++ != *workspace)
            return false;
    }
    return *at == '"' || *at == '/';
}

/* Two projects can have one slug, so the field is checked wherever there is one. */
static bool is_projects(const struct import *import, const char *real)
{
    if (!import->field || !string_ends_with(real, ".jsonl"))
        return !import->is_mixed;
    autoclose int fd = host_open(real, O_RDONLY, HOST_CONTAINED);
    autofree char *head = xcalloc(1, HEAD_SIZE + 1);
    autofree char *key = xasprintf("\"%s\":", import->field);
    const char *found = read(fd, head, HEAD_SIZE) > 0 ? strstr(head, key) : NULL;

    if (!found)
        return !import->is_mixed;
    found += strlen(key);
    return names_workspace(found + (*found == ' '), import->plan->policy->workspace);
}

static bool is_hidden(const struct plan *plan, const char *real, const char *file)
{
    autofree char *place = path_join(plan->home, file);

    return home_is_hidden(plan, place, real) || !home_is_private(plan, place);
}

static void collect(struct import *import, const char *folder, const char *name, unsigned depth)
{
    autodir DIR *listing = depth < MAX_DEPTH ? host_list(folder, HOST_CONTAINED) : NULL;

    for (struct dirent *entry;
         listing && import->entries++ < MAX_ENTRIES && (entry = file_next_entry(listing));) {
        autofree char *real = path_join(folder, entry->d_name);
        autofree char *file = xasprintf("%s/%s", name, entry->d_name);
        struct stat info;

        if (path_stalls(real) || fstatat(dirfd(listing), entry->d_name, &info, 0) < 0)
            continue;
        if (S_ISDIR(info.st_mode))
            collect(import, real, file, depth + 1);
        else if (S_ISREG(info.st_mode) && info.st_ctime >= import->since &&
                 !is_hidden(import->plan, real, file) && is_projects(import, real))
            vec_push(&import->records,
                     (struct record){take_memory(&real), take_memory(&file), info});
    }
}

static int newest_first(const void *a, const void *b)
{
    time_t first = ((const struct record *)a)->info.st_mtime;
    time_t second = ((const struct record *)b)->info.st_mtime;

    return (first < second) - (first > second);
}

/* Gets the status of a file in the home, after setting its times if `original` is given. */
static bool stat_copy(int home, const char *file, const struct stat *original, struct stat *info)
{
    identity_as_box(true);
    autoclose int fd = file_open_exact(home, file, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd >= 0 && original)
        futimens(fd, (struct timespec[]){original->st_atim, original->st_mtim});
    identity_as_box(false);
    return fd >= 0 && fstat(fd, info) == 0;
}

static bool copy_record(const struct import *import, const struct record *record)
{
    autotext struct text contents = {0};
    struct stat info;

    if (!host_read(record->real, HOST_CONTAINED, KEPT_BUDGET, &contents))
        return errno == ENOENT || errno == EXDEV;
    if (!home_store_write(import->home, record->file, &contents, 0600) ||
        !stat_copy(import->home, record->file, &record->info, &info))
        return false;
    home_store_set_stamp(import->plan->policy, record->file, stamp_of(&info));
    return true;
}

/* False if a later start should look at these files again. */
static bool copy_records(struct import *import, const char *name)
{
    const struct policy *policy = import->plan->policy;
    off_t budget = policy->home == HOME_KEEP ? KEPT_BUDGET : DISCARDED_BUDGET;
    bool is_complete = true;
    size_t too_large = 0;

    if (import->records.count > 0)
        qsort(import->records.items, import->records.count, sizeof(struct record), newest_first);
    vec_each (record, &import->records) {
        struct stat copy;
        bool has_copy = stat_copy(import->home, record->file, NULL, &copy);
        uint64_t stamp = home_store_stamp(policy, record->file);

        if (stamp == stamp_of(&record->info) && (has_copy || import->since > 0))
            continue;
        if (has_copy && stamp != stamp_of(&copy)) {
            report_with_fix(
                error_of("~/%s has changed both outside and in a box, which keeps its own",
                         record->file),
                "to get yours, delete that file in the box, and touch it outside");
            home_store_set_stamp(policy, record->file, stamp_of(&record->info));
        } else if (has_copy && home_lock_is_shared()) {
            is_complete = false;
        } else if (record->info.st_size > budget) {
            too_large++;
        } else if (copy_record(import, record)) {
            budget -= record->info.st_size;
        } else {
            report_errno("cannot copy ~/%s into the box", record->file);
            return false;
        }
    }
    if (too_large > 0)
        report_with_fix(error_of("the box goes without %zu older files of ~/%s, for their size",
                                 too_large, name),
                        "touch one outside to have it copied in");
    return is_complete;
}

static void import_folder(struct import import, const char *real, const char *name)
{
    const struct policy *policy = import.plan->policy;
    autofree char *searched =
        xasprintf("searched-%016" PRIx64, home_store_digest(real, strlen(real)));
    time_t now = time(NULL);
    struct stat info;

    if (!path_is_folder(real) || is_hidden(import.plan, real, name))
        return;
    if (import.is_mixed || stat_copy(import.home, name, NULL, &info))
        import.since = (time_t)home_store_stamp(policy, searched);
    collect(&import, real, name, 0);
    if (copy_records(&import, name))
        home_store_set_stamp(policy, searched, (uint64_t)(now - CLOCK_SLACK_S));
    vec_each (record, &import.records) {
        free(record->real);
        free(record->file);
    }
    free(import.records.items);
}

/* A dash for each UTF-16 unit that is no letter or digit. A slug that is cut ends in a star. */
static char *slug_of(const char *path)
{
    struct text slug = {0};

    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at < 0x80 && isalnum(*at))
            text_add_bytes(&slug, at, 1);
        else if ((*at & 0xc0) != 0x80)
            text_add(&slug, *at >= 0xf0 ? "--" : "-");
    }
    if (slug.length > MAX_SLUG) {
        slug.length = MAX_SLUG;
        text_add(&slug, "-*");
    }
    return text_take(&slug);
}

/* The folders that stand for this project. A linked worktree shares the main tree's memory. */
static strings project_names(const struct policy *policy, const char *pattern)
{
    const char *git = survey_git_folder();
    const char *inner = git && host_box_writes(git) ? strstr(git, "/.git/worktrees/") : NULL;
    autofree char *main_tree = inner ? xstrndup(git, (size_t)(inner - git)) : NULL;
    const char *folders[] = {policy->workspace, main_tree,
                             path_within(policy->folder, policy->workspace) ? policy->folder
                                                                            : NULL};
    strings names = {0};

    if (!string_equal(pattern, "{}"))
        vec_push(&names, xstrdup(pattern));
    for (size_t i = 0; string_equal(pattern, "{}") && i < ARRAY_LEN(folders); i++) {
        autofree char *slug = folders[i] ? slug_of(folders[i]) : NULL;

        if (slug && !strings_contain(&names, slug))
            vec_push(&names, take_memory(&slug));
    }
    return names;
}

/*
 * Imports a folder whose file `marker` names the project. Gemini CLI numbers the folders of
 * projects that have one name, and so a box that came first has its own without the number.
 */
static void import_marked(struct import import, const char *real, const char *name,
                          const char *marker)
{
    autofree char *path = path_join(real, marker);
    autotext struct text project = {0};
    autotext struct text boxed = {0};
    const char *dash = strrchr(name, '-');

    if (!host_read(path, HOST_CONTAINED, HEAD_SIZE, &project) || project.length == 0 ||
        !path_within(string_trim(project.data), import.plan->policy->workspace))
        return;
    autofree char *plain =
        xstrndup(name, dash && !strchr(dash, '/') ? (size_t)(dash - name) : SIZE_MAX);
    autofree char *own_marker = xasprintf("%s/%s", plain, marker);
    identity_as_box(true);
    bool has_own = file_read_exact(import.home, own_marker, HEAD_SIZE, &boxed) &&
                   string_equal(text_string(&boxed), project.data);
    identity_as_box(false);
    import_folder(import, real, has_own ? plain : name);
}

static void import_line(const struct plan *plan, int home, const struct setup_line *line)
{
    autofree char *path = places_expand(line->head, "/");
    autofree char *parent = path_parent(path);
    autofree char *real_parent = policy_real_path(plan->policy, parent);
    autofree char *place = exposure_place(plan, "/", parent);
    autostrings strings names = project_names(plan->policy, path_name(path));
    const char *marker = line->by ? string_after(line->by, "file ") : NULL;
    struct import import = {.plan = plan, .home = home};

    import.field = line->by ? string_after(line->by, "field ") : NULL;
    import.is_mixed = import.field && !string_equal(path_name(path), "{}");
    vec_each (name, &names) {
        autofree char *pattern = path_join(real_parent, *name);
        autostrings strings found = {0};

        if (strchr(*name, '*'))
            values_find_matches(pattern, &found);
        else
            vec_push(&found, xstrdup(pattern));
        vec_each (real, &found) {
            autofree char *copy = path_join(place, path_name(*real));

            if (!path_within(copy, plan->home))
                continue;
            if (marker)
                import_marked(import, *real, path_relative(copy, plan->home), marker);
            else
                import_folder(import, *real, path_relative(copy, plan->home));
        }
    }
}

void home_history_fill(const struct plan *plan, int home)
{
    vec_each (line, &plan->policy->lines) {
        autosetup struct setup_line parts = {0};

        if (agent_setup_read(line, SETUP_HISTORY, &parts) && !parts.as)
            import_line(plan, home, &parts);
    }
}
