/* SPDX-License-Identifier: MIT */
#include "review/held_commands.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "plan/held_scope.h"
#include "review/held_changes.h"
#include "review/held_config.h"
#include "review/held_stale.h"
#include "review/patch.h"
#include "review/review_apply.h"

enum {
    MAX_NAMED = 25,
};

static void lock(const struct held_set *set)
{
    if (!held_store_lock(&set->store))
        die_with_fix(error_of("cannot lock %s: %s", set->store.review.path, strerror(errno)),
                     "wait for the other command on this workspace's held changes");
}

void held_set_open(struct held_set *set, const char *workspace)
{
    if (!held_store_open(&set->store, workspace, true))
        die_errno("cannot open %s", set->store.review.path);
    lock(set);
}

static void compare(struct held_set *set)
{
    struct scan *scanner = &set->store.review.scanner;

    scanner->mode = SCANNER_AS_OWNER;
    if (!held_changes_find(&set->store, scanner, NULL))
        die_because(&scanner->error, "cannot compare the held paths with the host");
}

void held_set_find(struct held_set *set)
{
    struct error error;

    if (!held_store_add_others(&set->store, &error))
        die_error(&error);
    compare(set);
    vec_each (root, &set->store.roots)
        if (root->fault)
            die_with_fix(error_of("cannot compare %s with its held copy in %s: %s", root->held.path,
                                  root->held.store,
                                  root->fault == HELD_TOO_LARGE ? "it is too large or too deep"
                                                                : "a folder cannot be read"),
                         "mend that, or `agentjail discard %s --force`", held_scope_words());
    held_changes_list(&set->store, &set->paths, &set->items);
    held_config_find(set->store.review.workspace, &set->items);
    if (!held_scope())
        held_stale_find(set->store.review.workspace, &set->items);
    size_t kept = 0;
    vec_each (item, &set->items)
        if (held_item_is_selected(&set->paths, item->path))
            set->items.items[kept++] = *item;
    set->items.count = kept;
}

static size_t report_conflicts(const struct held_set *set, struct error heading)
{
    strings rows = {0};
    size_t count = 0;

    vec_each (item, &set->items) {
        autofree char *name = held_item_name(item, set->store.review.workspace);

        if (item->conflict && count++ < MAX_NAMED)
            vec_push(&rows,
                     xasprintf("%s%s%s", name, item->setting ? "  " : "", item->setting ?: ""));
    }
    if (count > MAX_NAMED)
        vec_push(&rows, xasprintf("and %zu more", count - MAX_NAMED));
    if (count > 0)
        report_rows(heading, &rows);
    strings_free(&rows);
    return count;
}

bool held_set_print(struct held_set *set)
{
    /* A pager may hold `diff` for long. */
    held_store_unlock(&set->store);
    bool exact = patch_print(&set->store.review);
    held_config_print(&set->paths);
    held_stale_print(&set->paths);
    report_conflicts(set,
                     error_of("changed on the host too, so only `apply --held --force` applies:"));
    return exact;
}

/* The host may lack the held folder, or have only a stub there. */
static void open_layer(struct review_layer *layer)
{
    autoclose int top = file_open_exact(AT_FDCWD, "/", O_PATH, 0);
    autofree char *inside = xasprintf("%s/.", layer->root + 1);
    struct stat info;

    if (layer->host >= 0)
        return;
    layer->upper = file_open_exact(AT_FDCWD, layer->upper_path, O_PATH | O_DIRECTORY, 0);
    if (layer->upper < 0 || !review_store_make_way(top, inside) ||
        (layer->host = file_open_exact(AT_FDCWD, layer->root, O_RDONLY | O_DIRECTORY, 0)) < 0)
        die_errno("nothing was applied: cannot open %s", layer->root);
    if (fstat(layer->host, &info) == 0 && (info.st_mode & ALLPERMS) == (S_ISVTX | 0755))
        fchmod(layer->host, 0755);
}

/*
 * Files are prepared in the host's held folder, which no box sees. A single held file has no such
 * place, and replacing it would drop its mount.
 */
static void check_unused(const struct held_set *set, const struct file_change *change)
{
    if (!set->store.roots.items[change->layer].held.folder &&
        !held_store_workspace_is_idle(&set->store))
        die_with_fix(error_of("nothing was applied: a running box could write %s while it is "
                              "replaced",
                              change->path),
                     "end the workspace's boxes, or name the other paths to apply");
}

/* Call it when no change that was found is left. */
static void forget_if_settled(const struct held_set *set)
{
    if (set->paths.count > 0 || !held_store_is_alone(&set->store))
        return;
    unlinkat(set->store.review.folder, HELD_TOLD, 0);
    held_scope_remove(set->store.review.workspace);
}

/* While the user was reading, a run with --from may have added some. */
static bool review_has_more(struct held_set *set)
{
    static held_items more;

    if (!held_scope())
        return false;
    size_t before = more.count;
    if (!held_store_add_others(&set->store, &(struct error){0}))
        return true;
    compare(set);
    vec_each (root, &set->store.roots)
        if (root->fault)
            return true;
    held_changes_list(&set->store, &(strings){0}, &more);
    held_config_find(set->store.review.workspace, &more);
    return more.count > before;
}

size_t held_set_apply(struct held_set *set, bool force)
{
    struct review *review = &set->store.review;
    struct error heading;
    size_t kept = 0;

    lock(set);
    vec_each (change, &review->changes) {
        if (change->fate != FATE_APPLIES && (change->fate != FATE_CONFLICTS || !force))
            continue;
        check_unused(set, change);
        review->changes.items[kept++] = *change;
    }
    review->changes.count = kept;
    vec_each (change, &review->changes)
        open_layer(&review->layers.items[change->layer]);
    /* An apply that was killed at its very end leaves only this to do. */
    if (kept == 0 && review_store_set(review, REVIEW_APPLYING, false))
        review_apply_tidy(review);
    if (kept > 0) {
        review_apply(review);
        review_store_set(review, REVIEW_APPLYING, false);
        /* This records the new base. */
        compare(set);
    }
    held_config_apply(&set->paths, force);
    held_stale_apply(&set->paths);
    error_set_with_fix(&heading, error_of("still held, since the host has changed these too:"),
                       "overwrite the host's with `agentjail apply %s --force`, or keep them "
                       "with `agentjail discard %s`",
                       review->id, review->id);
    size_t left = force ? 0 : report_conflicts(set, heading);
    if (left == 0 && !review_has_more(set))
        forget_if_settled(set);
    return left;
}

void held_set_discard(struct held_set *set)
{
    bool alone = held_store_is_alone(&set->store);

    review_apply_tidy(&set->store.review);
    held_config_discard(&set->paths);
    held_stale_discard(&set->paths);
    vec_each (root, &set->store.roots) {
        if (!held_changes_wait_in(root))
            continue;
        /* The next box makes a new copy, but a running one has this one mounted. */
        bool whole = alone && held_item_is_selected(&set->paths, root->held.path);
        if (whole ? !held_store_remove(&set->store, root)
                  : held_changes_follow(root, &set->paths, alone) < 0)
            die_errno("cannot discard the held changes of %s", root->held.path);
    }
    compare(set);
    forget_if_settled(set);
}

void held_set_discard_unread(struct held_set *set)
{
    if (!held_store_is_alone(&set->store))
        die_with_fix(error_of("a running box uses the held files"),
                     "end it with `agentjail stop`, or leave out --force");
    if (!held_store_remove(&set->store, NULL))
        die_errno("cannot delete the held files in %s", set->store.review.path);
    held_config_find(set->store.review.workspace, &set->items);
    if (!held_scope())
        held_stale_find(set->store.review.workspace, &set->items);
    held_config_discard(&set->paths);
    held_stale_discard(&set->paths);
    forget_if_settled(set);
}
