/* SPDX-License-Identifier: MIT */
/* agentjail diff, apply and discard: the changes of a --review run. */
#include <stdio.h>

#include "base/columns.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/held.h"
#include "host/places.h"
#include "plan/held_scope.h"
#include "plan/session.h"
#include "review/patch.h"
#include "review/review_changes.h"
#include "review/review_commands.h"
#include "review/review_pending.h"
#include "tools/log/runs.h"

/* Each run that went on with a review names it too. */
static struct review *pick(const char *wanted, const char *workspace)
{
    static run_records candidates;
    static reviews owners;

    vec_each (review, review_pending()) {
        if (!wanted && review_pending_is_replaced(*review))
            continue;
        struct timespec latest = review_pending_latest(*review);
        struct run_record record = {.id = (*review)->id,
                                    .workspace = (*review)->workspace,
                                    .started = (uint64_t)latest.tv_sec * 1000 +
                                               (uint64_t)latest.tv_nsec / 1000000};
        strings later = review_pending_runs(*review);

        vec_each (run, &later)
            if (wanted && !string_after(record.id, wanted) && string_after(*run, wanted))
                record.id = xstrdup(*run);
        strings_free(&later);
        vec_push(&candidates, record);
        vec_push(&owners, *review);
    }
    const struct run_record *chosen =
        runs_pick(&candidates, wanted, workspace, "pending review",
                  "a run with --review makes one, and `apply` or `discard` ends it");
    return owners.items[chosen - candidates.items];
}

static struct review *choose(const char *command, const struct args *args)
{
    if (args->rest.count > 0 && args->rest.items[0])
        die_with_fix(error_of("%s does not take \"%s\"", command, args->rest.items[0]),
                     "give one run, or paths with --held");
    struct review *review = pick(args->run, session_enter());
    return args->run ? review : review_pending_default(command, review);
}

static const char *const fate_names[] = {"applies", "conflict", "protected"};

static const char *verb_of(const struct file_change *change)
{
    return !change->old_mode ? "added" : !change->new_mode ? "deleted" : "modified";
}

static void print_list(const struct review *review)
{
    struct columns table = {0};

    vec_each (change, &review->changes) {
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
    vec_each (change, &review->changes) {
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

static void report_held(const struct review *review)
{
    strings ids = review->workspace ? held_scope_list(review->workspace) : (strings){0};

    if (strings_contain(&ids, review->id))
        report("the run's held changes still wait; see `agentjail diff --held %s`", review->id);
    strings_free(&ids);
}

int command_diff(const struct args *args)
{
    if (args->patch && (args->held || args->json || args->list))
        die("--patch cannot go with --held, --json or --list");
    if (args->held)
        return held_diff(args);
    struct review *review = choose("diff", args);
    bool ended = review_inspect(review);
    bool exact = true;

    if (args->json) {
        print_json(review);
    } else if (args->list) {
        print_list(review);
    } else {
        if (args->patch)
            patch_print_exact(review);
        else
            exact = patch_print(review);
        review_report_obstacles(review);
    }
    scan_close(&review->scanner);
    if (!ended)
        report("the run %s is still going, so this may not be all", review->id);
    if (review->changes.count == 0)
        review_pending_report_others(review);
    return exact ? 0 : EXIT_FAILED;
}

int command_apply(const struct args *args)
{
    if (args->held && args->branch)
        die("--branch cannot go with --held");
    if (args->held)
        return held_apply(args);
    struct review *review = choose("apply", args);

    if (args->branch) {
        size_t commits = review_accept_as_branch(review, args->branch, args->force);
        printf("made the branch %s from run %s, with %zu new %s\n", args->branch, review->id,
               commits, commits == 1 ? "commit" : "commits");
        report_held(review);
        return 0;
    }
    review_accept(review, args->force);
    size_t count = review_changes_count(review, false);
    printf("applied %zu %s of run %s\n", count, count == 1 ? "change" : "changes", review->id);
    report_held(review);
    return 0;
}

int command_discard(const struct args *args)
{
    if (args->held)
        return held_discard(args);
    struct review *review = choose("discard", args);

    review_discard(review, args->force);
    printf("discarded the changes of run %s\n", review->id);
    report_held(review);
    return 0;
}
