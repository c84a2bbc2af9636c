/* agentjail diff, apply and discard: the changes of a --review run. */
#include <stdio.h>

#include "base/columns.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/held.h"
#include "host/places.h"
#include "plan/session.h"
#include "review/patch.h"
#include "review/review_changes.h"
#include "review/review_commands.h"
#include "review/review_pending.h"
#include "tools/log/runs.h"

static struct review *choose(const char *command, const struct args *args)
{
    static run_records candidates;
    const char *wanted = args->run;

    if (args->rest.count > 0 && args->rest.items[0])
        die_with_fix(error_of("%s does not take \"%s\"", command, args->rest.items[0]),
                     "give one run, or paths with --held");
    const char *workspace = session_enter();
    const reviews *pending = review_pending();

    vec_each (review, pending) {
        struct timespec started = (*review)->started;
        vec_push(&candidates, (struct run_record){.id = (*review)->id,
                                                  .workspace = (*review)->workspace,
                                                  .started = (uint64_t)started.tv_sec * 1000 +
                                                             (uint64_t)started.tv_nsec / 1000000});
    }
    const struct run_record *chosen =
        runs_pick(&candidates, wanted, workspace, "pending review",
                  "a run with --review makes one, and `apply` or `discard` ends it");
    struct review *review = pending->items[chosen - candidates.items];
    return wanted ? review : review_pending_default(command, review);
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

int command_diff(const struct args *args)
{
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
    if (args->held)
        return held_apply(args);
    struct review *review = choose("apply", args);

    review_accept(review, args->force);
    size_t count = review_changes_count(review, false);
    printf("applied %zu %s of run %s\n", count, count == 1 ? "change" : "changes", review->id);
    return 0;
}

int command_discard(const struct args *args)
{
    if (args->held)
        return held_discard(args);
    struct review *review = choose("discard", args);

    review_discard(review, args->force);
    printf("discarded the changes of run %s\n", review->id);
    return 0;
}
