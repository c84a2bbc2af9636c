/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/held_run.h"

#include <errno.h>
#include <string.h>

#include "base/columns.h"
#include "base/file.h"
#include "host/places.h"
#include "plan/held_scope.h"
#include "plan/survey.h"
#include "review/held_changes.h"
#include "review/held_config.h"
#include "review/held_copy.h"
#include "supervisor/ending.h"
#include "supervisor/protect/config_run.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/held_follow.h"
#include "supervisor/protect/held_panel.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    MAX_PRINTED = 6,
    MAX_LOGGED = 1000,
    MAX_COLUMN = 48,
    MAX_TOLD_BYTES = 16 << 20,
};

static struct {
    const struct plan *plan;
    struct held_store store;
    size_t planned;   /* the first so many roots are this run's */
    struct text told; /* what had been announced when the run began: a digest on each line */
    held_items items;
    struct error failure;
    bool open, ran, compared, reported;
    bool is_new; /* the stores are a review's, and no earlier run has used them */
} run;

static bool is_interrupted(uint64_t began)
{
    return ending_is_overdue(ENDING_INTERRUPTED, began);
}

static void give_up(const struct held_path *held, const char *cause)
{
    autofree char *name = places_abbreviate(held->path, run.plan->policy->workspace);

    report_with_fix(
        error_of("%s is read-only in this box, since it cannot be held: %s", name, cause),
        "see `agentjail diff --held`, or give it a protect or an unprotect line");
    held_plan_give_up(run.plan, held);
}

static void give_up_for_errno(const struct held_path *held)
{
    give_up(held,
            error_of("cannot copy it to %s: %s", run.store.review.path, strerror(errno)).what);
}

static void compare_or_die(void)
{
    if (!held_changes_find(&run.store, survey_scanner(), is_interrupted))
        die_because(&survey_scanner()->error, "cannot compare the held paths with the host");
}

static bool make_points(const struct held_entry *entry)
{
    vec_each (point, &entry->points) {
        if (held_copy_make_point(&entry->held, point))
            continue;
        if (errno == EEXIST)
            give_up(&entry->held, error_of("a held change is in the way of %s", point->path).what);
        else
            give_up_for_errno(&entry->held);
        return false;
    }
    return true;
}

/* A path that another box leaves out of the copy cannot be put there under its mount. */
static void report_others_marks(const struct held_root *root, const struct held_entry *entry)
{
    vec_each (mark, &root->held.marks)
        if (!held_path_leaves_out(&entry->held, mark->path) && path_exists(mark->path))
            report_with_fix(error_of("this box sees a stub for %s, which another running box "
                                     "protects, hides or unprotects",
                                     mark->path),
                            "give both the same lines for that path, or end the other box");
}

/* Returns whether the copy was written. */
static bool update(const struct held_root *root, bool alone)
{
    const struct held_entry *entry = run.plan->held->entries.items;

    while (entry->held.store != root->held.store)
        entry++;
    long count = root->fault ? 0 : held_changes_follow(root, NULL, alone);
    if (root->fault)
        give_up(&root->held, held_changes_fault(root));
    else if (count < 0)
        give_up_for_errno(&root->held);
    else if (make_points(entry))
        report_others_marks(root, entry);
    return count != 0;
}

static void report_unseen(const char *workspace)
{
    autofree char *path = held_scope_path(workspace, NULL, HELD_STORE "/" HELD_TOLD);
    struct stat info;

    if (lstat(path, &info) == 0 && info.st_size > 0)
        report_with_fix(error_of("a review does not see the changes that are held for boxes "
                                 "without --review"),
                        "if it needs them, `agentjail diff --held` and `agentjail apply --held`");
}

void held_prepare(const struct plan *plan)
{
    bool written = false;

    run.plan = plan;
    if (held_scope()) {
        autofree char *path = held_plan_store(plan->policy->workspace);

        run.is_new = !path_exists(path);
        report_unseen(plan->policy->workspace);
    }
    run.open = held_store_open(&run.store, plan->policy->workspace,
                               plan->held->entries.count + plan->protections->configs.count > 0) &&
               held_store_lock(&run.store);
    int cause = errno;
    bool alone = run.open && held_store_is_alone(&run.store);
    vec_each (entry, &plan->held->entries) {
        errno = cause;
        if (!run.open || !held_store_add(&run.store, &entry->held, alone))
            give_up_for_errno(&entry->held);
    }
    if (!run.open)
        return;
    run.planned = run.store.roots.count;
    compare_or_die();
    vec_each (root, &run.store.roots)
        written |= update(root, alone);
    /* This records the new base. */
    if (written)
        compare_or_die();
    file_read_exact(run.store.review.folder, HELD_TOLD, MAX_TOLD_BYTES, &run.told);
    if (!held_store_join(&run.store))
        die_errno("cannot lock %s", run.store.review.path);
    held_store_unlock(&run.store);
}

/* The store keeps only the copies that are in use or hold a change. */
static void remove_idle_roots(void)
{
    if (!held_store_is_alone(&run.store))
        return;
    for (size_t i = run.planned; i < run.store.roots.count; i++)
        if (!held_changes_wait_in(&run.store.roots.items[i]))
            held_store_remove(&run.store, &run.store.roots.items[i]);
}

void held_start(void)
{
    run.ran = true;
    held_follow_start(&run.store);
    if (run.store.roots.count > 0)
        held_panel_start(&run.store, &run.told);
}

void held_compare(void)
{
    if (!run.ran || !run.open)
        return;
    held_follow_stop();
    if (!held_store_lock(&run.store)) {
        error_set(&run.failure, "cannot lock %s: %s", run.store.review.path, strerror(errno));
        return;
    }
    held_store_add_others(&run.store, &run.failure);
    run.compared = held_changes_find(&run.store, survey_scanner(), is_interrupted);
    if (run.compared) {
        held_changes_list(&run.store, &(strings){0}, &run.items);
        remove_idle_roots();
    } else {
        run.failure = survey_scanner()->error;
        /* The audit's record of the start is gone with the scanner. */
        findings_add(run.plan->policy->workspace, "changed",
                     "was not fully checked, because the audit stopped: %s", run.failure.what);
    }
    held_store_unlock(&run.store);
}

/* An agent may leave a new, empty folder on every run. It holds nothing to approve. */
static void drop_empty_folders(held_items *items)
{
    size_t kept = 0;

    vec_each (item, items)
        if (!item->folder || !string_equal(item->verb, "added"))
            items->items[kept++] = *item;
    items->count = kept;
}

/* Moves the items that are news to `fresh`, and stores that all have been announced. */
static void choose_fresh(held_items *fresh)
{
    autotext struct text told = {0};
    struct table known = {0};

    for (size_t at = 0, length; at < run.told.length; at += length + 1) {
        length = strcspn(run.told.data + at, "\n");
        table_put(&known, run.told.data + at, length, &run);
    }
    vec_each (item, &run.items) {
        autofree char *line = held_item_digest(item);

        text_printf(&told, "%s\n", line);
        if (!table_get_string(&known, line))
            vec_push(fresh, *item);
    }
    table_free(&known, NULL);
    if (!string_equal(text_string(&told), text_string(&run.told)))
        file_replace(run.store.review.folder, HELD_TOLD, &told, 0600);
}

static bool may_be_tracked(const held_items *items)
{
    if (!survey_git_folder())
        return false;
    vec_each (item, items)
        if (!item->setting && !strstr(item->path, ".git/"))
            return true;
    return false;
}

static void print_summary(const held_items *fresh)
{
    size_t printed = fresh->count < MAX_PRINTED ? fresh->count : MAX_PRINTED;
    size_t older = run.items.count - fresh->count;
    struct columns table = {.widest_cell = MAX_COLUMN};
    const char *words = held_scope_words();
    strings rows = {0};

    vec_each (item, fresh) {
        size_t index = (size_t)(item - fresh->items);
        if (index >= MAX_LOGGED)
            break;
        autofree char *name = held_item_name(item, run.plan->policy->workspace);
        autofree char *what = held_item_describe(item);

        findings_log_reason(item->path, "held", what);
        if (index < printed)
            columns_row(&table, STYLE_PLAIN, name, what);
    }
    columns_to_lines(&table, &rows);
    if (fresh->count > printed)
        vec_push(&rows, xasprintf("and %zu more", fresh->count - printed));
    if (older > 0)
        vec_push(&rows, xasprintf("and %zu from earlier runs", older));
    vec_push(&rows, xasprintf("look with `agentjail diff %s`, then `agentjail apply %s` or "
                              "`agentjail discard %s`",
                              words, words, words));
    if (may_be_tracked(fresh))
        vec_push(&rows, xstrdup("until then, `git commit -a` on the host undoes any that the box "
                                "committed or checked out"));
    pty_relay_prepare_findings();
    report_rows(error_of("%zu %s held, and only %s %s", run.items.count,
                         run.items.count == 1 ? "change is" : "changes are",
                         held_scope() ? "this review sees" : "boxes see",
                         run.items.count == 1 ? "it" : "them"),
                &rows);
    strings_free(&rows);
}

void held_report(void)
{
    held_items fresh = {0};
    bool empty = false;

    if (!run.ran && run.is_new)
        held_scope_remove(run.plan->policy->workspace);
    if (!run.ran || !run.open)
        return;
    if (run.compared && held_store_lock(&run.store)) {
        held_config_find(run.plan->policy->workspace, &run.items);
        drop_empty_folders(&run.items);
        choose_fresh(&fresh);
        empty = run.items.count == 0 && !*run.failure.what && !config_run_set_one_aside();
        held_store_unlock(&run.store);
    }
    if (*run.failure.what)
        report_with_fix(error_of("cannot list all held changes: %s", run.failure.what),
                        "`agentjail diff --held` compares them again");
    vec_each (root, &run.store.roots)
        if (root->fault && root->was_compared)
            report_with_fix(error_of("cannot list the held changes of %s: %s", root->held.path,
                                     held_changes_fault(root)),
                            "`agentjail diff --held` has no such limit");
    vec_each (root, &run.store.roots)
        empty = empty && !root->fault;
    if (empty)
        held_scope_remove(run.plan->policy->workspace);
    run.reported = fresh.count > 0;
    if (run.reported)
        print_summary(&fresh);
    release_memory(&fresh.items);
}

const char *held_to_offer(void)
{
    return run.reported && !run.plan->policy->quiet ? run.plan->policy->workspace : NULL;
}
