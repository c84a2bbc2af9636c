/* SPDX-License-Identifier: MIT */
#include "review/snapshot/undo_apply.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "review/review_apply.h"
#include "review/snapshot/snapshot_contents.h"

#define AGAIN "the same `agentjail undo`"

static unsigned layer_for(const review_layers *layers, const char *path)
{
    const struct review_layer *found = NULL;

    vec_each (layer, layers)
        if (path_within(path, layer->root) && (!found || path_within(layer->root, found->root)))
            found = layer;
    if (!found)
        die("nothing was changed, since the snapshot is damaged: %s is outside the workspace",
            path);
    return (unsigned)(found - layers->items);
}

static void note_host(struct file_change *change, const struct snapshot_entry *now)
{
    autoclose int file = file_open_exact(AT_FDCWD, change->path, O_PATH | O_NOFOLLOW, 0);
    struct stat info;

    if (file < 0 || fstat(file, &info) < 0 || file_change_version(&info) != now->version)
        die_with_fix(error_of("nothing was changed, since %s is being written", change->path),
                     "wait for that to end, and run " AGAIN " again");
    change->old_mode = now->mode;
    file_change_note_host(change, &info);
}

static struct file_change change_for(const struct snapshot_row *row, const struct table *removed)
{
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
    autofree char *lock = xasprintf("%s.lock", row->path);
    struct file_change change = {.path = (char *)row->path};

    /* As for the index, no file of git's is written while git holds its lock. */
    if (row->role == ROLE_STATE && !table_get_string(removed, lock))
        change.part = PART_INDEX;
    if (row->role == ROLE_OBJECT)
        change.part = PART_OBJECT;
    if (row->sides[SIDE_NOW])
        note_host(&change, row->sides[SIDE_NOW]);
    if (before) {
        change.new_mode = before->mode;
        change.stored_time = before->modified;
    }
    change.stored = before && before->contents
                        ? snapshot_contents_name(before)
                        : xstrdup(before && before->target ? before->target : "");
    return change;
}

void undo_apply(const struct undo_plan *plan, const strings *roots)
{
    static struct review review;
    struct table removed = {0};

    review = (struct review){.id = xstrdup("undo"),
                             .path = plan->store->path,
                             .folder = plan->store->folder,
                             .workspace = roots->items[0],
                             .command = AGAIN};
    vec_each (root, roots)
        vec_push(&review.layers,
                 (struct review_layer){
                     .root = *root,
                     .host = file_open_exact(AT_FDCWD, *root, O_PATH | O_DIRECTORY, 0),
                     .upper = plan->store->contents,
                 });
    for (size_t i = 0; i < plan->rows.count; i++)
        if (undo_step_acts(&plan->steps[i]) && !plan->rows.items[i].sides[SIDE_BEFORE])
            table_put_string(&removed, plan->rows.items[i].path, &review);
    for (size_t i = 0; i < plan->rows.count; i++) {
        const struct snapshot_row *row = &plan->rows.items[i];

        if (!undo_step_acts(&plan->steps[i]))
            continue;
        struct file_change change = change_for(row, &removed);
        change.layer = layer_for(&review.layers, row->path);
        change.in_the_way = plan->steps[i].in_the_way;
        vec_push(&review.changes, change);
    }
    table_free(&removed, NULL);
    review_apply(&review);
    /* That ignores a failure to remove its staging folder. */
    review_apply_tidy(&review);
    review_store_set(&review, REVIEW_APPLYING, false);
}
