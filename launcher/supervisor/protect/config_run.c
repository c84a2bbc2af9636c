/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/config_run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/loop.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/git_private.h"
#include "plan/git_tokens.h"
#include "plan/protect.h"
#include "plan/remote_trust.h"
#include "plan/survey.h"
#include "review/config/config_allow.h"
#include "review/config/config_store.h"
#include "supervisor/events/activity.h"
#include "supervisor/events/emit.h"
#include "supervisor/protect/findings.h"

enum {
    WAIT_MS = 2000, /* for other writers, of all the files together */
    PAUSE_MS = 20,
    MAX_REFRESH_TRIES = 50,
    MAX_SMALL_BYTES = 1 << 20, /* of .gitmodules, or a worktree's config */
    MAX_WORKTREES = 4096,
};

/* A host for which a real file has a credential. */
struct withheld {
    const char *path;
    char *host;
};

static struct {
    const struct plan *plan; /* set once every copy is ready */
    struct config_store store;
    struct scan scanner;
    struct text rules; /* a hash of the network rules at the start */
    VEC(struct withheld) withheld;
    struct timer refresh;
    unsigned tries;
    bool set_aside;
} run;

typedef bool pair_job(struct config_pair *pair, const struct plan *plan, struct error *error);

/* Does a job, and does it again until `deadline` while another writer is in the way. */
static bool work_on(const struct plan *plan, const char *path, pair_job *job, uint64_t deadline,
                    struct error *error)
{
    for (;; loop_turn_urgent(-1, 0, PAUSE_MS)) {
        autopair struct config_pair pair = {0};

        if (config_pair_open(&pair, &run.store, path, error) && job(&pair, plan, error))
            return true;
        if (!pair.contended || loop_now() >= deadline)
            return false;
    }
}

/* Whether a killed run or a running one made a change in a section that nobody has judged yet. */
static bool is_pending(const struct config_pair *pair, const char *section)
{
    autotext struct text held = {0};

    if (pair->changes.count > 0)
        config_pair_read_note(pair, "held", &held);
    vec_each (change, &pair->changes)
        if (string_after(change->key, section) && !config_was_held(change, text_string(&held)))
            return true;
    return false;
}

/*
 * Notes what the changes of this run will be judged by, unless earlier ones still need the notes.
 */
static bool note_start(const struct config_pair *pair, const struct plan *plan, struct error *error)
{
    autofree char *tree = git_private_tree(pair->path, plan->policy->workspace);
    autofree char *path = path_join(tree, ".gitmodules");
    autotext struct text gitmodules = {0};
    autotext struct text rules = {0};

    if (!file_read_exact(AT_FDCWD, path, MAX_SMALL_BYTES, &gitmodules))
        text_clear(&gitmodules);
    if (!is_pending(pair, "submodule.") &&
        !config_pair_write_note(pair, "gitmodules", &gitmodules, error))
        return false;
    if (!config_pair_is_shared(pair) && !is_pending(pair, "remote."))
        return config_pair_write_note(pair, "rules", &run.rules, error);
    /* Nobody can tell which run adds a remote, so runs with different rules carry none. */
    config_pair_read_note(pair, "rules", &rules);
    return rules.length == 0 || string_equal(rules.data, run.rules.data) ||
           config_pair_write_note(pair, "rules", &(struct text){(char *)"mixed", 5, 0}, error);
}

/* A credential that names no host may be for any remote. */
static void note_withheld(const struct config_pair *pair)
{
    bool general = false;

    vec_each (entry, &pair->real.entries)
        general |= entry->kind == ENTRY_SECRET && !entry->host;
    vec_each (entry, &pair->real.entries)
        if (entry->host && (general || entry->kind >= ENTRY_REDACTED))
            vec_push(&run.withheld, (struct withheld){pair->path, xstrdup(entry->host)});
}

static bool prepare(struct config_pair *pair, const struct plan *plan, struct error *error)
{
    if ((config_pair_is_edited(pair) || config_pair_is_stale(pair)) &&
        !(config_pair_compare(pair, error) && config_pair_commit(pair, error)))
        return false;
    if (pair->real.bad_line)
        report_with_fix(
            error_of("line %u of %s is malformed, so the box has only the lines above it",
                     pair->real.bad_line, pair->path),
            "correct that line");
    note_withheld(pair);
    config_pair_claim(pair);
    return note_start(pair, plan, error);
}

void config_run_prepare(const struct plan *plan)
{
    uint64_t deadline = loop_now() + WAIT_MS;
    uint64_t hash = HASH_START + plan->policy->offline;
    struct error error;

    if (plan->protections->configs.count == 0)
        return;
    if (!config_store_open(&run.store, plan->policy->workspace, true))
        die_with_fix(
            error_of("cannot keep the box's git config in %s: %s", run.store.path, strerror(errno)),
            "set XDG_STATE_HOME to a folder that you can write");
    vec_each (rule, &plan->policy->rules.rules)
        hash = hash_fnv1a(hash + (*rule)->effect, (*rule)->text, strlen((*rule)->text) + 1);
    text_printf(&run.rules, "%016" PRIx64, hash);
    run.store.scanner = survey_scanner();
    vec_each (path, &plan->protections->configs)
        if (!work_on(plan, *path, prepare, deadline, &error))
            die_because(&error, "cannot make the box's copy of %s", *path);
    run.store.scanner = &run.scanner;
    run.plan = plan;
}

/* The box may be halfway through an edit of its own, so its copy is not rejected now. */
static bool refresh(struct config_pair *pair, const struct plan *plan, struct error *error)
{
    (void)plan;
    pair->box_runs = true;
    return !config_pair_is_stale(pair) ||
           (config_pair_compare(pair, error) && !*pair->rejection.what &&
            config_pair_commit(pair, error));
}

static void on_refresh(struct timer *timer)
{
    struct error error;

    vec_each (path, &run.plan->protections->configs) {
        if (work_on(run.plan, *path, refresh, 0, &error))
            continue;
        if (++run.tries < MAX_REFRESH_TRIES)
            loop_after(timer, PAUSE_MS);
        else
            event_trouble("the box did not see the host's change to %s; the next box will", *path);
    }
    scan_close(&run.scanner);
}

void config_run_refresh(void)
{
    run.refresh.fire = on_refresh;
    run.tries = 0;
    if (run.plan)
        loop_after(&run.refresh, 0);
}

bool config_run_is_harmless(const char *path)
{
    autofile struct config_file file = {0};
    struct error error;

    return run.plan && string_equal(path_name(path), "config.worktree") &&
           (file_read_exact(AT_FDCWD, path, MAX_SMALL_BYTES, &file.bytes) || errno == ENOENT) &&
           config_store_parse(&run.store, &file, false, &error) && config_allow_file(&file);
}

/* Turning extensions.worktreeConfig on makes git read files that any box may have written. */
static bool worktree_configs_are_harmless(const struct config_pair *pair)
{
    autofree char *folder = path_parent(pair->path);
    autofree char *own = path_join(folder, "config.worktree");
    autofree char *worktrees = path_join(folder, "worktrees");
    autodir DIR *listing = file_open_folder(AT_FDCWD, worktrees);
    size_t count = 0;

    if ((!listing && errno != ENOENT) || config_pair_is_shared(pair))
        return false;
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *path = xasprintf("%s/%s/config.worktree", worktrees, entry->d_name);

        if (++count > MAX_WORKTREES || !config_run_is_harmless(path))
            return false;
    }
    return config_run_is_harmless(own);
}

/* A remote that is new to one file may exist in another that git reads with it. */
static bool may_have_other_remotes(const struct config_pair *pair)
{
    vec_each (entry, &pair->real.entries)
        if (string_after(entry->key, "include"))
            return true;
    return !string_equal(path_name(pair->path), "config") ||
           (config_file_get(&pair->real, WORKTREE_EXTENSION)->count > 0 &&
            !worktree_configs_are_harmless(pair));
}

static bool judge(struct config_pair *pair, const struct plan *plan, struct error *error)
{
    autofile struct config_file gitmodules = {0};
    autotext struct text held = {0};
    autotext struct text rules = {0};

    config_pair_read_note(pair, "gitmodules", &gitmodules.bytes);
    config_pair_read_note(pair, "held", &held);
    config_pair_read_note(pair, "rules", &rules);
    if (!config_store_parse(&run.store, &gitmodules, false, error))
        return false;
    bool carries_remotes = is_pending(pair, "remote.") &&
                           string_equal(text_string(&rules), run.rules.data) &&
                           !may_have_other_remotes(pair);
    struct config_facts facts = {
        .policy = carries_remotes ? plan->policy : NULL,
        .real = &pair->real,
        .gitmodules = &gitmodules,
        .held = text_string(&held),
        .is_submodule = strstr(pair->path, ".git/modules/"),
        .worktree_configs_are_harmless =
            config_find(&pair->changes, WORKTREE_EXTENSION) && worktree_configs_are_harmless(pair),
    };
    config_allow(&pair->changes, &facts);
    return true;
}

/* `git submodule deinit` empties a work tree, but the box cannot remove its protected pointer. */
static void finish_deinit(const char *config, const char *configured_tree)
{
    autofree char *folder = path_parent(config);
    autofree char *spelled = path_join(folder, configured_tree);
    autofree char *tree = path_canonical(spelled);
    autodir DIR *listing = host_box_writes(tree) ? file_open_folder(AT_FDCWD, tree) : NULL;
    const struct dirent *entry = listing ? file_next_entry(listing) : NULL;
    autofree char *pointer = path_join(tree, ".git");
    const struct protection *protection = protect_covering(run.plan, pointer);

    if (protection && protection->from_git && string_equal(protection->path, pointer) && entry &&
        string_equal(entry->d_name, ".git") && !file_next_entry(listing))
        unlinkat(dirfd(listing), ".git", 0);
}

static void follow_up(const char *config, const struct config_change *change)
{
    autofree char *name = places_abbreviate(config, run.plan->policy->workspace);
    const char *remote = string_after(change->key, "remote.");

    if (remote && string_ends_with(remote, ".url"))
        vec_each (url, change->after)
            report("%s has a new remote: %.*s, at %s", name, (int)(strlen(remote) - strlen(".url")),
                   remote, (*url)->value);
    if (string_equal(change->key, "core.worktree") && change->before->items[0]->value)
        finish_deinit(config, change->before->items[0]->value);
}

static bool note_new_remotes(const struct config_pair *pair, struct error *error)
{
    vec_each (change, &pair->changes)
        if (change->fate == CONFIG_CARRIED && string_after(change->key, "remote.") &&
            string_ends_with(change->key, ".url"))
            vec_each (url, change->after)
                if (!remote_trust_note_carried(pair->path, (*url)->value, error))
                    return false;
    return true;
}

static bool carry(struct config_pair *pair, const struct plan *plan, struct error *error)
{
    if (!config_pair_is_edited(pair))
        return true;
    /* Under --review nothing reaches the host unasked. */
    if (!config_pair_compare(pair, error) || (!plan->review && !judge(pair, plan, error)) ||
        !note_new_remotes(pair, error) || !config_pair_note_held(pair, error) ||
        !config_pair_commit(pair, error))
        return false;
    run.set_aside |= *pair->rejection.what != '\0';
    bool carried = false;
    vec_each (change, &pair->changes) {
        if (change->fate == CONFIG_CARRIED) {
            follow_up(pair->path, change);
            carried = true;
        }
    }
    if (carried)
        findings_log(pair->path, "carried");
    return true;
}

static void report_withheld(const char *workspace)
{
    vec_each (credential, &run.withheld) {
        if (!activity_reached(credential->host) ||
            git_tokens_cover(run.plan->policy, credential->host) ||
            run.plan->policy->push_branches.count > 0)
            continue;
        autofree char *name = places_abbreviate(credential->path, workspace);
        report_with_fix(
            error_of("the box connected to %s without the credential that %s has for it",
                     credential->host, name),
            "if git needed it, run that command outside, or pass a token with --secret");
        return;
    }
}

bool config_run_set_one_aside(void)
{
    return run.set_aside;
}

void config_run_finish(void)
{
    const struct plan *plan = run.plan;
    uint64_t deadline = loop_now() + WAIT_MS;
    struct error error;

    if (!plan)
        return;
    loop_cancel(&run.refresh);
    vec_each (path, &plan->protections->configs) {
        autofree char *folder = path_parent(*path);

        if (!work_on(plan, *path, carry, deadline, &error) && path_is_folder(folder))
            report_because(&error, "the box's git settings wait for the next run to reach %s",
                           *path);
    }
    scan_close(&run.scanner);
    report_withheld(plan->policy->workspace);
    run.plan = NULL;
}
