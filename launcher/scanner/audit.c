#include "scanner/audit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "formats/git/git_config.h"
#include "plan/workspace.h"
#include "scanner/audit_git.h"
#include "scanner/audit_index.h"
#include "scanner/audit_note.h"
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

/* What a run from the current folder would take for its workspace, if that folder is not the top.
 */
static char *first_choice;

void audit_begin(const struct plan *plan)
{
    if (!string_equal(plan->policy->folder, plan->policy->workspace))
        first_choice = workspace_around(plan->policy->folder);
    snapshot_begin();
    vec_each (protection, &plan->protections->list)
        if (protection->source && !protection->own)
            snapshot_take(protection->source, protection->kind != PROTECT_READ_ONLY ? 0
                                              : protection->git_config ? MAX_CONFIG_BYTES
                                                                       : MAX_FILE_BYTES);
    vec_each (watch, &plan->protections->watches)
        if (!protect_covering(plan, watch->path))
            snapshot_take_tree(watch->path);
    audit_index_begin(plan);
}

static bool has_setting(const struct git_config *config, const struct git_setting *wanted)
{
    vec_each (setting, &config->settings)
        if (string_equal(setting->key, wanted->key) &&
            string_equal(setting->value ? setting->value : "", wanted->value ? wanted->value : ""))
            return true;
    return false;
}

/* The host changes git's config all day, so only settings that matter are named. */
static void audit_config(const char *path, const struct snapshot *old)
{
    autoconfig struct git_config before = {0};
    autoconfig struct git_config after = {0};

    if (old && old->contents.data)
        git_config_parse(old->contents.data, old->contents.length, &before);
    git_config_load(&after, path, git_config_only_first, NULL);
    vec_each (setting, &after.settings) {
        if (git_setting_runs(setting) && !has_setting(&before, setting)) {
            autofree char *name = git_setting_name(setting);
            audit_note(path, "was replaced, and its new %s can run commands", name);
            return;
        }
    }
    if (after.overgrown)
        audit_note(path, "was replaced, and is too large to check");
}

static bool is_empty_folder(const char *path)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, path);

    return listing && !file_next_entry(listing);
}

static void audit_lapsed(const struct protection *protection, const struct snapshot *old,
                         const struct stat *now)
{
    const char *path = protection->source;
    const char *change = snapshot_change(path);

    if (S_ISDIR(now->st_mode) && !is_empty_folder(path))
        audit_note(path, "was replaced, which left it unprotected for a moment");
    else if (change && protection->git_config && S_ISREG(now->st_mode))
        audit_config(path, old);
    /* Removing a worktree or a stand-in on the host harms nothing. */
    else if (change && (now->st_mode || !string_equal(protection->origin, "git")))
        audit_note(path, "%s at a moment when it was unprotected", change);
}

void audit_shield(const struct protection *protection, struct audit_lapse lapse)
{
    const char *path = protection->source;
    const struct snapshot *old = snapshot_of(path);
    struct stat now;

    if (lstat(path, &now) < 0)
        now = (struct stat){0};
    /* The guard may not have heard of the last change. */
    if (!protection->own)
        lapse.happened |= old ? old->info.st_ino != now.st_ino : now.st_mode != 0;

    if (protection->kind == PROTECT_PIN) {
        if (lapse.happened && S_ISLNK(now.st_mode))
            audit_note(path, "became a symlink, so nothing in it was protected");
    } else if (protection->kind == PROTECT_HIDE) {
        if (lapse.happened && now.st_mode)
            audit_note(path, "was written anew, which left it in view for a moment");
    } else if (protection->kind == PROTECT_READ_ONLY && protection->own) {
        if (lapse.happened)
            audit_note(path, "was replaced, which left it unprotected for a moment");
    } else if (protection->kind == PROTECT_READ_ONLY) {
        if (lapse.happened)
            audit_lapsed(protection, old, &now);
        if (lapse.writer && snapshot_change(path))
            audit_note(path, "was still open for writing when it was protected again");
        if (lapse.happened && S_ISREG(now.st_mode) && now.st_nlink > 1)
            audit_note(path, "was replaced, and has a hard link that stays writable");
        snapshot_find_hard_links(path);
    }
}

struct sweep {
    const struct plan *plan;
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

static void sweep_folder(struct sweep *sweep, const char *folder, long floor)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder);
    bool top = string_equal(folder, sweep->plan->policy->workspace);
    struct stat info;

    if (!listing)
        snapshot_name_unlisted(folder);
    sweep->effort -= FOLDER_COST;
    for (const struct dirent *entry;
         listing && sweep->effort-- > floor && (entry = file_next_entry(listing));) {
        const char *name = entry->d_name;
        bool named = !top && is_named(sweep, name);

        if (string_equal(name, ".git")) {
            audit_git_tree(sweep->plan, folder, false);
            sweep->effort -= 4 * FOLDER_COST;
            continue;
        }
        if (string_equal(name, "HEAD"))
            audit_git_folder(sweep->plan, folder);
        if (!named && (entry->d_type != DT_DIR || string_equal(name, "node_modules")))
            continue;
        autofree char *path = path_join(folder, name);
        if (protect_covering(sweep->plan, path))
            continue;
        sweep->effort -= named ? FOLDER_COST : FOLDER_COST / 4;
        if (named) {
            snapshot_compare_tree(path);
            continue;
        }
        bool changed = fstatat(dirfd(listing), name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                       snapshot_is_newer(&info);
        if (changed && strlen(path) < PATH_MAX - NAME_MAX && sweep->changed.count < MAX_WAITING)
            vec_push(&sweep->changed, take_memory(&path));
        else if (changed)
            sweep->missed = true;
        else if (sweep->others.count < MAX_WAITING)
            vec_push(&sweep->others, take_memory(&path));
    }
}

/* Looks for repositories and configuration below the top, as far as a bounded effort reaches. */
static void sweep_workspace(const struct plan *plan)
{
    const char *workspace = plan->policy->workspace;
    uint64_t age = snapshot_age_ms();
    uint64_t effort = SWEEP_BASE + age * SWEEP_PER_MS;
    struct sweep sweep = {.plan = plan, .effort = SWEEP_MOST};

    if (age < SWEEP_BASE / EARNED_PER_MS)
        effort = age * (SWEEP_PER_MS + EARNED_PER_MS);
    long floor = effort < SWEEP_MOST ? SWEEP_MOST - (long)effort : 0;
    vec_each (line, &plan->policy->paths)
        if ((line->kind == PATH_PROTECT_IF_EXISTS || line->kind == PATH_WATCH) &&
            path_within(line->path, workspace) &&
            !strchr(path_relative(line->path, workspace), '/'))
            add_name(&sweep, path_name(line->path));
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
        audit_note(workspace, "has more or deeper changed folders than could be checked");
    strings_free(&sweep.changed);
    strings_free(&sweep.others);
    strings_free(&sweep.patterns);
    table_free(&sweep.names, NULL);
}

static void audit_next_workspace(const struct plan *plan)
{
    const char *workspace = plan->policy->workspace;
    autofree char *choice = first_choice ? workspace_around(plan->policy->folder) : NULL;

    if (!choice || string_equal(choice, first_choice) || string_equal(choice, workspace) ||
        !path_within(choice, workspace))
        return;
    autofree char *entry = path_join(choice, ".git");
    audit_note(entry, "makes its folder the next run's workspace, without this one's policy");
}

/* The summary has room for only so many, so what runs unasked comes first. */
void audit_workspace(const struct plan *plan)
{
    audit_git_submodules(plan);
    audit_index_compare(plan);
    audit_git_modules(plan);
    audit_next_workspace(plan);
    vec_each (watch, &plan->protections->watches)
        if (!protect_covering(plan, watch->path))
            snapshot_compare_tree(watch->path);
    sweep_workspace(plan);
}
