/* agentjail diff, apply and discard: the changes of a --review run. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/commands.h"
#include "formats/git/git_config.h"
#include "host/diagnose.h"
#include "host/identity.h"
#include "host/places.h"
#include "init/overlay.h"
#include "plan/session.h"
#include "review/patch.h"
#include "review/review_apply.h"
#include "review/review_objects.h"
#include "tools/log/runs.h"

enum {
    MAX_NAMED = 25,
    MAX_CONFIG_BYTES = 1 << 20,
};

static reviews pending;
static changes list;

/* With no id, a command takes the workspace's newest review, unless one that waits outranks it. */
enum rank {
    RANK_EMPTY,
    RANK_WITHHELD,
    RANK_WAITING,
    RANK_INTERRUPTED,
};

static enum rank rank_of(const struct review *review)
{
    if (review_store_has(review, REVIEW_APPLIED))
        return RANK_WITHHELD;
    if (review_store_has(review, REVIEW_APPLYING))
        return RANK_INTERRUPTED;
    return review_store_has(review, REVIEW_EMPTY) ? RANK_EMPTY : RANK_WAITING;
}

static bool is_sibling(const struct review *other, const struct review *review)
{
    return other != review && other->workspace && string_equal(other->workspace, review->workspace);
}

static bool is_newer(const struct review *a, const struct review *b)
{
    return a->started.tv_sec != b->started.tv_sec ? a->started.tv_sec > b->started.tv_sec
                                                  : a->started.tv_nsec > b->started.tv_nsec;
}

/* `newest` is the run that the user saw last, so only an id may lead past it to apply or discard.
 */
static struct review *choose_default(const char *command, struct review *newest)
{
    struct review *best = newest;

    vec_each (other, &pending)
        if (is_sibling(*other, newest) && rank_of(*other) >= RANK_WAITING &&
            (rank_of(*other) != rank_of(best) ? rank_of(*other) > rank_of(best)
                                              : is_newer(*other, best)))
            best = *other;
    if (rank_of(best) == RANK_INTERRUPTED ||
        (best == newest && !review_store_has(best, REVIEW_PASSED)))
        return best;
    if (!string_equal(command, "diff"))
        die_with_fix(
            error_of("the changes of run %s are stored, but another run was made or applied since",
                     best->id),
            "if you mean that one, `agentjail %s %s`", command, best->id);
    report("these are the changes of an earlier run, %s", best->id);
    return best;
}

static struct review *choose(const char *command, const char *wanted)
{
    static run_records candidates;
    const char *workspace = session_enter();
    pending = review_store_list();
    vec_each (review, &pending) {
        struct timespec started = (*review)->started;
        vec_push(&candidates, (struct run_record){.id = (*review)->id,
                                                  .workspace = (*review)->workspace,
                                                  .started = (uint64_t)started.tv_sec * 1000 +
                                                             (uint64_t)started.tv_nsec / 1000000});
    }
    const struct run_record *chosen =
        runs_pick(&candidates, wanted, workspace, "pending review",
                  "a run with --review makes one, and `apply` or `discard` ends it");
    struct review *review = pending.items[chosen - candidates.items];
    return wanted ? review : choose_default(command, review);
}

static void lock(struct review *review)
{
    if (review_store_lock(review))
        return;
    if (errno != EWOULDBLOCK)
        die_errno("cannot open %s", review->path);
    die_with_fix(error_of("the run %s is still going, or another command is at work on its changes",
                          review->id),
                 "wait, or end it with `agentjail stop %s`", review->id);
}

/*
 * A box may leave a file that its owner cannot read, or a folder that its owner cannot write. In a
 * user namespace of their own, users pass over the modes of their own files, and of no others.
 */
static void pass_over_own_modes(void)
{
    autofree char *users = xasprintf("%u %u 1", geteuid(), geteuid());
    autofree char *groups = xasprintf("%u %u 1", getegid(), getegid());

    if (geteuid() == 0 && identity_choose(NULL)->shifted)
        return;
    identity_settle();
    if (prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L) < 0 || unshare(CLONE_NEWUSER) < 0)
        diagnose_die(DIAGNOSE_NAMESPACES, "create a user namespace");
    if (!file_write_string(AT_FDCWD, "/proc/self/uid_map", users) ||
        !file_write_string(AT_FDCWD, "/proc/self/setgroups", "deny") ||
        !file_write_string(AT_FDCWD, "/proc/self/gid_map", groups))
        diagnose_die(DIAGNOSE_PRIVILEGE, "map the user");
}

/* The rest was applied once, and the host may have changed it since. */
static void keep_withheld(const struct review *review)
{
    struct table withheld = {0};
    size_t kept = 0;

    review_base_load(review, REVIEW_APPLIED, &withheld);
    vec_each (change, &list) {
        change->fate = FATE_PROTECTED;
        change->shown = table_get_string(&withheld, change->path);
        text_free(&change->contents);
        if (change->shown)
            list.items[kept++] = *change;
        else
            free(change->path);
    }
    list.count = kept;
    table_free(&withheld, free);
}

static void scan(struct review *review, bool locked)
{
    autotext struct text base = {0};

    pass_over_own_modes();
    review_store_open_layers(review);
    list = review_scan(review, &base);
    if (rank_of(review) == RANK_WITHHELD)
        keep_withheld(review);
    /* On a full disk, the next command works the base out again. */
    if (locked && base.data)
        file_replace(review->folder, REVIEW_BASE, &base, 0600);
}

typedef bool change_filter(const struct review *review, const struct change *change);

/* Reports at most `most` of the paths that pass the filter. False if none does. */
static bool report_changes(const struct review *review, struct error heading, change_filter *filter,
                           size_t most)
{
    strings rows = {0};
    size_t count = 0;

    vec_each (change, &list)
        if (filter(review, change) && count++ < most)
            vec_push(&rows, places_abbreviate(change->path, review->workspace));
    if (count > most)
        vec_push(&rows, xasprintf("and %zu more; `agentjail diff %s --list` has all", count - most,
                                  review->id));
    if (count > 0)
        report_rows(heading, &rows);
    strings_free(&rows);
    return count > 0;
}

static bool conflicts(const struct review *review, const struct change *change)
{
    (void)review;
    return change->fate == FATE_CONFLICTS;
}

static bool is_withheld(const struct review *review, const struct change *change)
{
    (void)review;
    return change->fate == FATE_PROTECTED && change->shown;
}

static bool has_command(const struct change *change)
{
    autoconfig struct git_config config = {0};
    autotext struct text contents = {0};

    if (!file_read_exact(change->layer->upper, change_name(change), MAX_CONFIG_BYTES, &contents))
        return true;
    git_config_parse(contents.data, contents.length, &config);
    vec_each (setting, &config.settings)
        if (git_setting_runs(setting))
            return true;
    return false;
}

/*
 * Whether the host may run it: what the guard watches, and a new repository's settings and hooks.
 */
static bool runs_later(const struct review *review, const struct change *change)
{
    const char *name = path_name(change->path);

    if (change->fate == FATE_PROTECTED || !change->new_mode || S_ISDIR(change->new_mode))
        return false;
    if (change_is_watched(review, change))
        return true;
    if (change->part != PART_SHOWN)
        return string_equal(name, ".git");
    return strstr(change_name(change), "hooks/") || string_equal(name, "commondir") ||
           ((string_equal(name, "config") || string_equal(name, "config.worktree")) &&
            has_command(change));
}

static void warn(const struct review *review, const char *heading, change_filter *filter,
                 size_t most)
{
    report_changes(review, error_of("%s", heading), filter, most);
}

static const char *const fate_names[] = {"applies", "conflict", "protected"};

static const char *verb_of(const struct change *change)
{
    return !change->old_mode ? "added" : !change->new_mode ? "deleted" : "modified";
}

static void print_list(const struct review *review)
{
    struct columns table = {0};

    vec_each (change, &list) {
        autofree char *name = places_abbreviate(change->path, review->workspace);
        autofree char *cell =
            xasprintf("%s%s", name, S_ISDIR(change->new_mode ?: change->old_mode) ? "/" : "");
        autofree char *verb = change->fate == FATE_APPLIES
                                  ? xstrdup(verb_of(change))
                                  : xasprintf("%s, %s", verb_of(change), fate_names[change->fate]);

        if (change->shown)
            columns_row(&table, change->fate == FATE_APPLIES ? STYLE_PLAIN : STYLE_WARNING, verb,
                        cell);
    }
    columns_print(&table);
}

static void print_json(const struct review *review)
{
    autotext struct text out = {0};
    const char *separator = "";

    text_add(&out, "[");
    vec_each (change, &list) {
        autofree char *name = places_abbreviate(change->path, review->workspace);

        if (!change->shown)
            continue;
        text_printf(&out, "%s\n{\"path\":", separator);
        text_add_json(&out, path_within(change->path, review->workspace) ? name : change->path);
        text_printf(
            &out, ",\"change\":\"%s\",\"old_mode\":\"%06o\",\"new_mode\":\"%06o\",\"fate\":\"%s\"}",
            verb_of(change), change->old_mode, change->new_mode, fate_names[change->fate]);
        separator = ",";
    }
    text_add(&out, *separator ? "\n]\n" : "]\n");
    stdout_write(&out);
}

/* No review may go unnoticed behind the one that a command has dealt with. */
static void name_others(const struct review *review)
{
    vec_each (other, &pending)
        if (is_sibling(*other, review) && rank_of(*other) >= RANK_WAITING)
            report("the changes of run %s still wait for review", (*other)->id);
}

static void tell_where_kept(const struct review *review)
{
    vec_each (layer, &review->layers) {
        autofree char *folder = review_store_layer_path(review, layer);

        vec_each (change, &list) {
            if (change->layer == layer && is_withheld(review, change)) {
                report("the box's versions stay in %s/" OVERLAY_UPPER
                       " until `agentjail discard %s`",
                       folder, review->id);
                break;
            }
        }
    }
}

int command_diff(const struct args *args)
{
    struct review *review = choose("diff", args->run);
    bool locked = review_store_lock(review);
    bool exact = true;

    scan(review, locked);
    /* A pager may hold this command for long. */
    review_store_unlock(review);
    if (args->json) {
        print_json(review);
    } else if (args->list) {
        print_list(review);
    } else {
        exact = patch_print(review, &list);
        warn(review, "protected, so not shown and never applied:", is_withheld, MAX_NAMED);
        tell_where_kept(review);
        warn(review, "changed on the host too, so `apply` would refuse:", conflicts, MAX_NAMED);
    }
    if (!locked)
        report("the run %s is still going, so this may not be all", review->id);
    if (list.count == 0)
        name_others(review);
    return exact ? 0 : EXIT_FAILED;
}

static void remove_review(const struct review *review)
{
    if (!review_store_remove(review))
        die_errno("cannot delete %s", review->path);
}

/* A review may hold the only copy of what was withheld, such as a file that the box moved. */
static void keep_or_remove(const struct review *review)
{
    autotext struct text withheld = {0};

    vec_each (change, &list)
        if (is_withheld(review, change))
            review_base_add(&withheld, change->path, (struct base){BASE_KNOWN, 0, 0});
    if (withheld.length == 0) {
        remove_review(review);
        return;
    }
    tell_where_kept(review);
    review_base_end(&withheld);
    if (!file_replace(review->folder, REVIEW_APPLIED, &withheld, 0600))
        die_errno("all the rest is applied, but that cannot be noted in %s", review->path);
    review_store_set(review, REVIEW_APPLYING, false);
}

/*
 * If this command is cut short at its end, a rerun must not go on to another review. Returns those
 * that it has flagged, with errno 0 if it failed for none.
 */
static reviews pass_over_others(const struct review *review)
{
    bool outranks = rank_of(review) == RANK_INTERRUPTED;
    reviews flagged = {0};
    int failure = 0;

    vec_each (other, &pending) {
        if (!is_sibling(*other, review) || rank_of(*other) == RANK_EMPTY ||
            review_store_has(*other, REVIEW_PASSED) || !(outranks || is_newer(review, *other)))
            continue;
        if (review_store_set(*other, REVIEW_PASSED, true))
            vec_push(&flagged, *other);
        else if (errno != ENOENT)
            failure = errno;
    }
    errno = failure;
    return flagged;
}

int command_apply(const struct args *args)
{
    struct review *review = choose("apply", args->run);

    lock(review);
    scan(review, true);
    struct error contested;
    error_set_with_fix(
        &contested, error_of("nothing was applied, since the host has changed these too:"),
        "undo the host's changes, or overwrite them with `agentjail apply %s --force`", review->id);
    if (!args->force && report_changes(review, contested, conflicts, MAX_NAMED))
        die_quietly();
    autofree char *broken = review_objects_check(review, &list);
    if (broken && !args->force)
        die_with_fix(error_of("nothing was applied: %s", broken),
                     "fetch them again, or apply only the files with `agentjail apply %s --force`",
                     review->id);
    if (broken)
        report("%s", broken);
    reviews flagged = pass_over_others(review);
    if (errno)
        die_errno("nothing was applied, since the other reviews cannot be flagged");
    free(flagged.items);
    review_apply(review, &list);
    /* These name all, since no `diff` can once the review is gone. */
    warn(review,
         broken ? "withheld:"
                : "protected, so not applied (a run with --unprotect may change them):",
         is_withheld, SIZE_MAX);
    warn(review, "check these before you work outside the box:", runs_later, SIZE_MAX);
    keep_or_remove(review);
    name_others(review);
    size_t count = changes_count(&list, false);
    printf("applied %zu %s of run %s\n", count, count == 1 ? "change" : "changes", review->id);
    return 0;
}

int command_discard(const struct args *args)
{
    struct review *review = choose("discard", args->run);

    lock(review);
    if (rank_of(review) == RANK_INTERRUPTED && !args->force)
        die_with_fix(
            error_of("run %s is partly applied, and may hold the only copy of a file that it moves",
                     review->id),
            "finish with `agentjail apply %s`, or give it up with `agentjail discard %s --force`",
            review->id, review->id);
    reviews flagged = pass_over_others(review);
    review_apply_tidy(review);
    remove_review(review);
    vec_each (other, &flagged)
        review_store_set(*other, REVIEW_PASSED, false);
    free(flagged.items);
    name_others(review);
    printf("discarded the changes of run %s\n", review->id);
    return 0;
}
