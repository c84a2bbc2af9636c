/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/recheck.h"

#include <string.h>

#include "base/loop.h"
#include "base/path.h"
#include "plan/protect.h"
#include "plan/survey.h"
#include "review/held_stale.h"
#include "review/work_tree_git.h"
#include "supervisor/ending.h"
#include "supervisor/protect/findings.h"

enum {
    LIMIT_MS = 10000,
};

static struct timespec started;
static uint64_t began;

void recheck_begin(struct timespec command_started)
{
    started = command_started;
    began = loop_now();
}

static bool may_ask_git(void)
{
    return loop_now() < began + LIMIT_MS && !ending_is_overdue(ENDING_INTERRUPTED, began);
}

/* git adds an object as a file of its own or in a new pack. */
static bool is_old_object(const char *workspace, const char *id)
{
    autofree char *loose = xasprintf("%s/objects/%.2s/%s", survey_git_folder(), id, id + 2);
    autofree char *packs = path_join(survey_git_folder(), "objects/pack");
    autofree char *alternates = path_join(survey_git_folder(), "objects/info/alternates");
    autofree char *readable = work_tree_git_id(workspace, GIT_WORDS("cat-file", "-e", id));
    struct stat info;

    if (!readable || (lstat(alternates, &info) == 0 && info.st_size > 0))
        return false;
    return (lstat(loose, &info) == 0 || lstat(packs, &info) == 0) &&
           (info.st_ctim.tv_sec != started.tv_sec ? info.st_ctim.tv_sec < started.tv_sec
                                                  : info.st_ctim.tv_nsec < started.tv_nsec);
}

/* A name from an index must not lead out of its work tree. */
static bool is_plausible(const struct plan *plan, const struct stale_file *file, const char *path)
{
    const struct protection *protection = protect_covering(plan, path);

    return protection && protection->kind == PROTECT_READ_ONLY && !protection->own &&
           string_equal(path_relative(path, file->tree), file->name) && !strchr(path, '\n') &&
           !strstr(path, "/.git/") && !file->was[strspn(file->was, "0123456789abcdef")];
}

char *recheck_stale(const struct plan *plan, const struct stale_file *file, struct stale_list *list)
{
    autofree char *path = path_join(file->tree, file->name);

    if (!path_within(path, file->tree) || !is_plausible(plan, file, path))
        return NULL;
    vec_each (known, &list->files)
        if (string_equal(known->tree, file->tree) && string_equal(known->name, file->name))
            return take_memory(&path);
    bool affordable = list->files.count < STALE_MAX_FILES && may_ask_git();
    enum stale_state state = affordable ? held_stale_state(file) : STALE_UNKNOWN;
    if (state == STALE_YES)
        vec_push(&list->files, *file);
    if (state == STALE_UNKNOWN)
        findings_add(path, "changed", RECHECK_NOT_UPDATED);
    return state == STALE_EDITED ? NULL : take_memory(&path);
}

bool recheck_is_checked_out(const char *workspace, const char *tree, const char *path)
{
    if (!survey_git_folder() || !path_within(path, tree) || !may_ask_git())
        return false;
    autofree char *revision =
        xasprintf("worktrees/%s/HEAD:%s", path_name(tree), path_relative(path, tree));
    autofree char *committed =
        work_tree_git_id(workspace, GIT_WORDS("rev-parse", "--verify", revision));
    autofree char *actual =
        work_tree_git_id(workspace, GIT_WORDS("hash-object", "--no-filters", "--", path));

    return actual && strlen(actual) > 2 && string_equal(actual, committed) &&
           is_old_object(workspace, actual);
}
