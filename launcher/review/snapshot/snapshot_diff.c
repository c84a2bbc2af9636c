/* SPDX-License-Identifier: MIT */
#include "review/snapshot/snapshot_diff.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path_text.h"
#include "review/snapshot/snapshot_contents.h"

const struct snapshot_entry *snapshot_row_entry(const struct snapshot_row *row)
{
    return row->sides[SIDE_BEFORE] ?: row->sides[SIDE_AFTER] ?: row->sides[SIDE_NOW] ?: row->sides[SIDE_RESUMED];
}

bool snapshot_stage_alike(const struct snapshot_entry *first, const struct snapshot_entry *second)
{
    return first && second && first->staged && first->staged == second->staged;
}

/* The entry's name in its git folder, or "". */
static const char *git_name(const struct snapshot_entry *entry)
{
    return entry->git ? entry->path + entry->git + 1 : "";
}

static enum snapshot_role role_of(const struct snapshot_entry *entry)
{
    const char *name = git_name(entry);

    if (!entry->git)
        return ROLE_WORK;
    if (S_ISDIR(entry->mode))
        return ROLE_SCRATCH;
    /* Most of git's files are loose objects, so they are told first. */
    if (string_after(name, "objects/") &&
        strspn(name + strlen("objects/"), "0123456789abcdef") == 2)
        return ROLE_OBJECT;
    switch (git_part_of(name, entry->mode)) {
    case PART_OBJECT:
        return ROLE_OBJECT;
    case PART_LOCK:
        return ROLE_LOCK;
    case PART_SCRATCH:
        return ROLE_SCRATCH;
    default:
        return fnmatch("reftable/*.ref", name, 0) == 0 ? ROLE_OBJECT : ROLE_STATE;
    }
}

static const char *next_path(const struct snapshot_list *const lists[SIDE_COUNT],
                             const size_t cursors[SIDE_COUNT])
{
    const char *least = NULL;

    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const char *path = lists[side] && cursors[side] < lists[side]->entries.count
                               ? lists[side]->entries.items[cursors[side]].path
                               : NULL;
        if (path && (!least || snapshot_order(path, least) < 0))
            least = path;
    }
    return least;
}

static size_t find_parent(const snapshot_rows *rows, const struct snapshot_row *row)
{
    if (rows->count == 0 || (snapshot_row_entry(row)->flags & SNAPSHOT_ROOT))
        return rows->count;
    for (size_t at = rows->count - 1;; at = rows->items[at].parent) {
        if (path_within(row->path, rows->items[at].path))
            return at;
        if (rows->items[at].parent != at)
            continue;
        /* That root lies within another. */
        while (at > 0 && !path_within(row->path, rows->items[at].path))
            at--;
        return at;
    }
}

static bool hides_contents(const struct snapshot_row *folder, enum snapshot_side side)
{
    return folder->unknown[side] ||
           (folder->sides[side] && (folder->sides[side]->flags & TREE_UNLISTED));
}

/* git rewrites and tidies much of its own accord. */
static bool is_worth_a_line(const struct snapshot_row *row)
{
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
    const struct snapshot_entry *after = row->sides[SIDE_AFTER];
    const struct snapshot_entry *entry = snapshot_row_entry(row);
    const char *name = git_name(entry);

    switch (row->role) {
    case ROLE_WORK:
        /* What is ignored and has no copy is none of a snapshot's business. */
        return !(entry->flags & TREE_IGNORED) ||
               (entry->flags & (TREE_UNLISTED | SNAPSHOT_KEPT)) == SNAPSHOT_KEPT;
    case ROLE_STATE:
        return !snapshot_stage_alike(before, after);
    case ROLE_OBJECT:
        return before != NULL;
    case ROLE_LOCK:
        return before == NULL;
    default:
        if (before && after)
            return S_ISDIR(before->mode);
        return before && (string_equal(name, "objects") || string_equal(name, "refs") ||
                          string_equal(name, "logs"));
    }
}

static void judge(const struct snapshot_store *store, struct snapshot_row *row)
{
    row->role = role_of(snapshot_row_entry(row));
    row->changed = !row->unknown[SIDE_BEFORE] && !row->unknown[SIDE_AFTER] &&
                   !snapshot_contents_same(store, row->sides[SIDE_BEFORE], row->sides[SIDE_AFTER]);
    row->shown = row->changed && is_worth_a_line(row);
}

snapshot_rows snapshot_diff(const struct snapshot_store *store,
                            const struct snapshot_list *const lists[SIDE_COUNT])
{
    size_t cursors[SIDE_COUNT] = {0};
    snapshot_rows rows = {0};

    for (const char *path; (path = next_path(lists, cursors));) {
        struct snapshot_row row = {.path = path};

        for (size_t side = 0; side < SIDE_COUNT; side++)
            row.sides[side] =
                lists[side] ? snapshot_list_next(lists[side], &cursors[side], path) : NULL;
        row.parent = find_parent(&rows, &row);
        for (size_t side = 0; row.parent < rows.count && side < SIDE_COUNT; side++)
            row.unknown[side] = !row.sides[side] && hides_contents(&rows.items[row.parent], side);
        vec_push(&rows, row);
    }
    vec_each (row, &rows) {
        if (row->unknown[SIDE_AFTER] && lists[SIDE_NOW]) {
            row->sides[SIDE_AFTER] = row->sides[SIDE_NOW];
            row->unknown[SIDE_AFTER] = row->unknown[SIDE_NOW];
        }
        judge(store, row);
    }
    return rows;
}

static bool is_essential(const snapshot_rows *rows, const struct snapshot_row *row)
{
    static const char *const names[] = {"HEAD", "index", "objects", "refs", "packed-refs"};
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
    const struct snapshot_entry *after = row->sides[SIDE_AFTER];
    bool is_gone = !after || (after->mode & S_IFMT) != (before->mode & S_IFMT);

    /* The files of a worktree or a submodule go with it when it is removed. */
    if (!rows->items[row->parent].sides[SIDE_AFTER])
        return false;
    if (string_equal(path_name(row->path), ".git"))
        return is_gone && S_ISDIR(before->mode);
    if (after && (after->flags & TREE_BAD_REF))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (string_equal(git_name(before), names[i]))
            return is_gone || (before->staged && !after->staged);
    return false;
}

/* git deletes objects and refs too, but only when it has written them to a pack. */
static const char *find_unpacked_loss(const snapshot_rows *rows)
{
    const char *object = NULL;
    const char *branch = NULL;
    bool packed_objects = false;
    bool moved_refs = false; /* to packed-refs, or HEAD to another branch */

    vec_each (row, rows) {
        const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
        const struct snapshot_entry *after = row->sides[SIDE_AFTER];
        const char *name = git_name(snapshot_row_entry(row));

        if (!row->changed)
            continue;
        moved_refs |= string_equal(name, "packed-refs") || string_equal(name, "HEAD");
        if (before && !after && (before->flags & TREE_CHECKED_OUT))
            branch = row->path;
        if (row->role != ROLE_OBJECT || !string_after(name, "objects/"))
            continue;
        if (before && after && !string_after(name, "objects/pack/"))
            return row->path;
        packed_objects |= !before && string_ends_with(name, ".pack");
        if (before && (!after || after->size < before->size))
            object = row->path;
    }
    return object && !packed_objects ? object : moved_refs ? NULL : branch;
}

struct snapshot_harm snapshot_diff_harm(const snapshot_rows *rows)
{
    struct snapshot_harm harm = {0};

    vec_each (row, rows) {
        const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
        const struct snapshot_entry *after = row->sides[SIDE_AFTER];

        harm.changes += row->shown || (row->unknown[SIDE_AFTER] && before);
        if (!before)
            continue;
        /* It has no copy, but an `undo` that is meant for it must not take back an earlier run. */
        harm.changes += row->role == ROLE_WORK && row->changed && !row->shown && !after;
        if (row->changed && !harm.broken && is_essential(rows, row))
            harm.broken = row->path;
        if (row->role != ROLE_WORK || S_ISDIR(before->mode) || (before->flags & TREE_IGNORED))
            continue;
        harm.files++;
        harm.lost += row->changed && (!after || (before->size && !after->size));
    }
    harm.broken = harm.broken ?: find_unpacked_loss(rows);
    return harm;
}
