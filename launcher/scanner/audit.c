/* SPDX-License-Identifier: MIT */
#include "scanner/audit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "base/table.h"
#include "base/work_tree.h"
#include "scanner/audit_git.h"
#include "scanner/audit_index.h"
#include "scanner/git_load.h"
#include "scanner/git_worktrees.h"
#include "scanner/listing.h"
#include "scanner/scope.h"
#include "scanner/snapshot.h"

enum {
    MAX_CONFIG_BYTES = 256 << 10,
    MAX_FILE_BYTES = 32 << 10,
    /* The effort for unchanged folders, in entries: little after a short run, a percent of a long
     * one. */
    SWEEP_BASE = 1500,
    SWEEP_PER_MS = 30,
    /* A run of a few milliseconds gets only part of the base. */
    EARNED_PER_MS = 100,
    SWEEP_MOST = 1000000, /* for all folders */
    FOLDER_COST = 12,
    MAX_WAITING = 20000,
};

/* The workspace that a run from the current folder would get, if that folder is not the top. */
static char *first_choice;

void audit_baseline_job(struct reader *request, const struct fdpass_fds *fds)
{
    (void)fds;
    scope_take(request);
    if (!string_equal(scope_get(SCOPE_FOLDER), scope.workspace))
        first_choice = work_tree_around(scope_get(SCOPE_FOLDER));
    snapshot_begin();
    vec_each (protection, &scope.protections) {
        size_t limit = protection->git_config ? MAX_CONFIG_BYTES : MAX_FILE_BYTES;

        if (protection->source && !protection->own)
            snapshot_take(protection->source, protection->kind == PROTECT_READ_ONLY ? limit : 0);
    }
    vec_each (watched, &scope.items[SCOPE_WATCHED])
        if (!scope_protection(*watched))
            snapshot_take_tree(*watched);
    listing_forget();
    audit_index_begin();
}

static bool has_setting(const struct git_config *config, const struct git_setting *wanted)
{
    vec_each (setting, &config->settings)
        if (string_equal(setting->key, wanted->key) &&
            string_equal(setting->value ? setting->value : "", wanted->value ? wanted->value : ""))
            return true;
    return false;
}

/* The host changes git's config all day, so only settings that matter are reported. */
static void audit_config(const char *path, const struct snapshot *old)
{
    autoconfig struct git_config before = {0};
    autoconfig struct git_config after = {0};

    if (old && old->contents.data)
        git_config_parse(old->contents.data, old->contents.length, &before);
    git_config_load(&after, path, git_config_only_first);
    vec_each (setting, &after.settings) {
        if (git_setting_runs(setting) && !has_setting(&before, setting)) {
            autofree char *name = git_setting_name(setting);
            scope_report(path, FOUND_REPLACED_SETTING, name);
            return;
        }
    }
    if (after.overgrown)
        scope_report(path, FOUND_REPLACED_TOO_LARGE, NULL);
}

static bool is_empty_folder(const char *path)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, path);

    return listing && !file_next_entry(listing);
}

static void audit_gap(const struct protection *protection, const struct snapshot *old,
                      const struct stat *now)
{
    const char *path = protection->source;
    const char *change = snapshot_change(path);

    if (S_ISDIR(now->st_mode) && !is_empty_folder(path))
        scope_report(path, FOUND_REPLACED, NULL);
    else if (change && protection->git_config && S_ISREG(now->st_mode))
        audit_config(path, old);
    /* Removing a worktree or a stub on the host harms nothing. */
    else if (change && (now->st_mode || !protection->from_git))
        scope_report(path, FOUND_CHANGE_IN_GAP, change);
}

static void audit_protection(const struct protection *protection, struct gap gap)
{
    const char *path = protection->source;
    const struct snapshot *old = snapshot_of(path);
    struct stat now;

    if (lstat(path, &now) < 0)
        now = (struct stat){0};
    /* The supervisor may not have heard of the last change. */
    if (!protection->own)
        gap.happened |= old ? old->info.st_ino != now.st_ino : now.st_mode != 0;

    if (protection->kind == PROTECT_PIN) {
        if (gap.happened && S_ISLNK(now.st_mode))
            scope_report(path, FOUND_REPLACED_BY_LINK, NULL);
    } else if (protection->kind == PROTECT_HIDE) {
        if (gap.happened && now.st_mode)
            scope_report(path, FOUND_REPLACED_HIDDEN, NULL);
    } else if (protection->kind == PROTECT_READ_ONLY && protection->own) {
        if (gap.happened)
            scope_report(path, FOUND_REPLACED, NULL);
    } else if (protection->kind != PROTECT_RW_HOLE) {
        if (gap.happened)
            audit_gap(protection, old, &now);
        if (gap.writer && snapshot_change(path))
            scope_report(path, FOUND_OPEN_WRITER, NULL);
        if (gap.happened && S_ISREG(now.st_mode) && now.st_nlink > 1)
            scope_report(path, FOUND_REPLACED_HARD_LINK, NULL);
        snapshot_find_hard_links(path);
    }
}

struct sweep {
    struct table names; /* of what is guarded or watched at the workspace's top */
    strings patterns;   /* those of the names that have a star */
    strings changed;    /* folders to look into: these first, newest first */
    strings others;
    size_t next_other;
    long effort; /* what is left of SWEEP_MOST */
    bool missed; /* a changed folder, or a part of one */
};

static bool is_named(const struct sweep *sweep, const char *name)
{
    vec_each (pattern, &sweep->patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return table_get_string(&sweep->names, name);
}

static void add_name(struct sweep *sweep, const char *name)
{
    if (strchr(name, '*'))
        vec_push(&sweep->patterns, xstrdup(name));
    table_put_string(&sweep->names, name, sweep);
}

/* A worktree that was there at the start has its own protections and watches. */
static void sweep_worktree(struct sweep *sweep, const char *tree)
{
    autofree char *pointer = path_join(tree, ".git");

    if (scope_protection(pointer))
        return;
    vec_each (name, &scope.items[SCOPE_TREE_PATH]) {
        autofree char *path = path_join(tree, *name);

        sweep->effort--;
        snapshot_compare_tree(path);
    }
}

static void sweep_folder(struct sweep *sweep, const char *folder, long floor)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder);
    bool top = string_equal(folder, scope.workspace);
    struct stat info;

    if (!listing)
        snapshot_report_unlisted(folder);
    sweep->effort -= FOLDER_COST;
    for (const struct dirent *entry;
         listing && sweep->effort-- > floor && (entry = file_next_entry(listing));) {
        const char *name = entry->d_name;
        bool named = !top && is_named(sweep, name);

        if (string_equal(name, ".git")) {
            audit_git_tree(folder, false);
            if (!top && entry->d_type == DT_REG)
                sweep_worktree(sweep, folder);
            sweep->effort -= 4 * FOLDER_COST;
            continue;
        }
        if (string_equal(name, "HEAD"))
            audit_git_folder(folder);
        if (!named && entry->d_type != DT_SOCK &&
            (entry->d_type != DT_DIR || string_equal(name, "node_modules")))
            continue;
        autofree char *path = path_join(folder, name);
        if (scope_protection(path))
            continue;
        sweep->effort -= named ? FOLDER_COST : FOLDER_COST / 4;
        bool seen = fstatat(dirfd(listing), name, &info, AT_SYMLINK_NOFOLLOW) == 0;
        if (seen && !top && stub_is_marked(info.st_mode))
            scope_report(path, FOUND_STUB, NULL);
        if (named) {
            snapshot_compare_tree(path);
            continue;
        }
        if (entry->d_type != DT_DIR)
            continue;
        bool changed = seen && snapshot_is_newer(&info);
        if (changed && strlen(path) < PATH_MAX - NAME_MAX && sweep->changed.count < MAX_WAITING)
            vec_push(&sweep->changed, take_memory(&path));
        else if (changed)
            sweep->missed = true;
        else if (sweep->others.count < MAX_WAITING)
            vec_push(&sweep->others, take_memory(&path));
    }
}

/* Looks for repositories and configuration below the top, as far as a bounded effort reaches. */
static void sweep_workspace(uint64_t age)
{
    const char *workspace = scope.workspace;
    uint64_t effort = SWEEP_BASE + age * SWEEP_PER_MS;
    struct sweep sweep = {.effort = SWEEP_MOST};

    if (age < SWEEP_BASE / EARNED_PER_MS)
        effort = age * (SWEEP_PER_MS + EARNED_PER_MS);
    long floor = effort < SWEEP_MOST ? SWEEP_MOST - (long)effort : 0;
    vec_each (name, &scope.items[SCOPE_NAME])
        add_name(&sweep, *name);
    /* The search does not enter a held folder, in which an agent may keep its worktrees. */
    vec_each (hole, &scope.protections)
        if (hole->kind == PROTECT_RW_HOLE && string_ends_with(hole->path, "/worktrees"))
            vec_push(&sweep.changed, xstrdup(hole->path));
    vec_push(&sweep.changed, xstrdup(workspace));
    while (sweep.changed.count > 0
               ? sweep.effort > 0
               : sweep.effort > floor && sweep.next_other < sweep.others.count) {
        bool changed = sweep.changed.count > 0;
        autofree char *folder = changed ? sweep.changed.items[--sweep.changed.count]
                                        : take_memory(&sweep.others.items[sweep.next_other++]);
        sweep_folder(&sweep, folder, changed ? 0 : floor);
        sweep.missed |= changed && sweep.effort <= 0;
    }
    if (sweep.missed || sweep.changed.count > 0)
        scope_report(workspace, UNCHECKED_FOLDERS, NULL);
    strings_free(&sweep.changed);
    strings_free(&sweep.others);
    strings_free(&sweep.patterns);
    table_free(&sweep.names, NULL);
}

static void audit_next_workspace(void)
{
    const char *workspace = scope.workspace;
    autofree char *choice = first_choice ? work_tree_around(scope_get(SCOPE_FOLDER)) : NULL;

    if (!choice || string_equal(choice, first_choice) || string_equal(choice, workspace) ||
        !path_within(choice, workspace))
        return;
    autofree char *entry = path_join(choice, ".git");
    scope_report(entry, FOUND_NEXT_WORKSPACE, NULL);
}

void audit_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct audit_request run;
    struct gap gap;

    (void)fds;
    scope_take(request);
    if (!record_take(request, &audit_request_record, &run))
        die("the scanner got a malformed request");
    snapshot_set_start((struct timespec){(time_t)run.seconds, (long)run.nanoseconds});
    vec_each (protection, &scope.protections)
        if (record_take(request, &gap_record, &gap) && protection->source)
            audit_protection(protection, gap);
    /* The summary has room for only so many findings, so what runs unasked comes first. */
    audit_git_submodules();
    git_worktrees_audit();
    audit_index_compare();
    audit_git_modules();
    audit_next_workspace();
    vec_each (watched, &scope.items[SCOPE_WATCHED])
        if (!scope_protection(*watched))
            snapshot_compare_tree(*watched);
    sweep_workspace(run.age_ms);
}
