/* SPDX-License-Identifier: MIT */
/*
 * Each path is judged by its three versions alone, so an undo that was cut short needs no journal:
 * what it has done is as it was before the run, and the rest is as the run left it.
 */
#include "review/snapshot/undo_plan.h"

#include <string.h>

#include "review/held_item.h"
#include "review/snapshot/snapshot_contents.h"
#include "review/snapshot/snapshot_fill.h"

/* What holds for the repositories as a whole. */
struct git_state {
    bool is_restored;  /* some of it goes back, and needs the objects of that time */
    bool has_moved_on; /* later work, or another work tree, may need the run's objects */
    bool was_repacked; /* packed-refs has changed since the run */
};

bool undo_step_acts(const struct undo_step *step)
{
    return step->fate == UNDO_RESTORES || step->fate == UNDO_CONFLICTS;
}

static bool is_folder(const struct snapshot_entry *entry)
{
    return entry && S_ISDIR(entry->mode);
}

static bool has_flag(const struct snapshot_entry *entry, unsigned flag)
{
    return entry && (entry->flags & flag);
}

static bool is_still(const struct undo_plan *plan, const struct snapshot_row *row,
                     enum snapshot_side side)
{
    return snapshot_contents_same(plan->store, row->sides[SIDE_NOW], row->sides[side]);
}

static bool is_later_work(const struct undo_plan *plan, const struct snapshot_row *row)
{
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
    const struct snapshot_entry *after = row->sides[SIDE_AFTER];
    const struct snapshot_entry *now = row->sides[SIDE_NOW];

    if (plan->end_is_unknown)
        return now && !is_folder(now);
    if (is_folder(now) && (is_folder(before) || is_folder(after)))
        return false;
    /* Between a folder and a file, a path is empty for a moment. */
    if (!now && before && after && is_folder(before) != is_folder(after))
        return false;
    return !snapshot_stage_alike(now, after) && !is_still(plan, row, SIDE_AFTER);
}

static struct git_state survey_git(const struct undo_plan *plan)
{
    struct git_state git = {.has_moved_on = plan->paths->count > 0 || plan->end_is_unknown};

    vec_each (row, &plan->rows) {
        if (row->role != ROLE_STATE && row->role != ROLE_OBJECT)
            continue;
        bool is_later = is_later_work(plan, row) && !is_still(plan, row, SIDE_BEFORE);

        git.is_restored |= row->shown && held_item_is_selected(plan->paths, row->path);
        git.has_moved_on |= is_later || has_flag(snapshot_row_entry(row), TREE_FOREIGN);
        git.was_repacked |=
            is_later && !row->changed && string_ends_with(row->path, "/packed-refs");
    }
    return git;
}

static bool is_in_new_repository(const struct undo_plan *plan, const struct snapshot_row *row)
{
    size_t length = snapshot_row_entry(row)->git;

    while (strlen(row->path) > length && &plan->rows.items[row->parent] != row)
        row = &plan->rows.items[row->parent];
    return !row->sides[SIDE_BEFORE];
}

/* An object that is too many harms nobody, and one that is missing breaks the repository. */
static enum undo_fate judge_object(const struct undo_plan *plan, const struct snapshot_row *row,
                                   bool selected, const struct git_state *git)
{
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];

    if (before && git->is_restored && !is_still(plan, row, SIDE_BEFORE))
        return has_flag(before, SNAPSHOT_KEPT) ? UNDO_RESTORES
               : row->changed                  ? UNDO_LACKS
                                               : UNDO_NOTHING;
    return !before && selected && row->changed && row->sides[SIDE_NOW] &&
                   (!git->has_moved_on || is_in_new_repository(plan, row))
               ? UNDO_RESTORES
               : UNDO_NOTHING;
}

/* Too much to keep, so that its removal could not be undone. */
static bool is_vast(const struct snapshot_entry *now)
{
    return now && now->size > SNAPSHOT_MAX_BYTES;
}

static enum undo_fate judge_change(const struct undo_plan *plan, const struct snapshot_row *row)
{
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
    const struct snapshot_entry *after = row->sides[SIDE_AFTER];
    const struct snapshot_entry *now = row->sides[SIDE_NOW];

    if (before && (row->role == ROLE_LOCK || S_ISSOCK(before->mode)))
        return UNDO_NOTHING;
    if (before &&
        (!has_flag(before, SNAPSHOT_KEPT) || (has_flag(before, TREE_UNLISTED) && !is_folder(now))))
        return UNDO_LACKS;
    if (after && (has_flag(before, TREE_FOREIGN) || has_flag(after, TREE_FOREIGN)) &&
        !has_flag(after, TREE_BAD_REF) && plan->paths->count == 0)
        return row->shown ? UNDO_FOREIGN : UNDO_NOTHING;
    bool is_later = is_later_work(plan, row);
    if (!before && (has_flag(now, TREE_UNLISTED) ||
                    (has_flag(after, TREE_IGNORED) && (!row->shown || (is_later && !plan->force)))))
        return UNDO_IGNORED;
    if (!is_later)
        return is_vast(now) ? UNDO_CONFLICTS : UNDO_RESTORES;
    if (snapshot_stage_alike(now, before) || snapshot_stage_alike(before, after))
        return UNDO_NOTHING;
    if (row->role == ROLE_SCRATCH)
        return plan->force || !now ? UNDO_RESTORES : UNDO_NOTHING;
    return UNDO_CONFLICTS;
}

static void judge(struct undo_plan *plan, size_t index, const struct git_state *git)
{
    const struct snapshot_row *row = &plan->rows.items[index];
    const struct snapshot_entry *before = row->sides[SIDE_BEFORE];
    const struct snapshot_entry *now = row->sides[SIDE_NOW];
    struct undo_step *step = &plan->steps[index];
    bool must_go = now && row->parent != index && plan->steps[row->parent].in_the_way;

    step->selected = held_item_is_selected(plan->paths, row->path);
    if (must_go)
        step->fate = is_later_work(plan, row) || is_vast(now) ? UNDO_CONFLICTS : UNDO_RESTORES;
    else if (row->unknown[SIDE_NOW])
        step->fate = step->selected && row->shown ? UNDO_LACKS : UNDO_NOTHING;
    else if (row->role == ROLE_OBJECT)
        step->fate = judge_object(plan, row, step->selected, git);
    else if (step->selected && row->changed && !is_still(plan, row, SIDE_BEFORE))
        step->fate = judge_change(plan, row);
    else if (step->selected && row->shown && !now && git->was_repacked && row->role == ROLE_STATE &&
             strstr(row->path, "/refs/"))
        step->fate = UNDO_PACKED;
    step->in_the_way =
        must_go || (undo_step_acts(step) && before && now && is_folder(before) != is_folder(now));
    if (step->in_the_way && has_flag(now, TREE_UNLISTED))
        step->fate = UNDO_BLOCKED;
}

/* A folder stays while it holds something, and comes back for what is put back into it. */
static void settle_with_parent(struct undo_plan *plan, size_t index)
{
    const struct snapshot_row *row = &plan->rows.items[index];
    const struct snapshot_row *parent = &plan->rows.items[row->parent];
    struct undo_step *step = &plan->steps[index];
    struct undo_step *above = &plan->steps[row->parent];

    if (undo_step_acts(step) && !row->sides[SIDE_BEFORE] && step->holds_more)
        step->fate = UNDO_NOTHING;
    if (parent == row)
        return;
    bool remains = row->sides[undo_step_acts(step) ? SIDE_BEFORE : SIDE_NOW] != NULL;
    above->holds_more |= remains;
    if (remains && !is_folder(parent->sides[SIDE_NOW]) && is_folder(parent->sides[SIDE_BEFORE]) &&
        !undo_step_acts(above)) {
        above->in_the_way = parent->sides[SIDE_NOW] != NULL;
        above->fate =
            above->in_the_way && is_later_work(plan, parent) ? UNDO_CONFLICTS : UNDO_RESTORES;
    }
}

void undo_plan_make(struct undo_plan *plan)
{
    struct git_state git = survey_git(plan);

    plan->steps = xcalloc(plan->rows.count + 1, sizeof(*plan->steps));
    for (size_t i = 0; i < plan->rows.count; i++)
        judge(plan, i, &git);
    for (size_t i = plan->rows.count; i-- > 0;)
        settle_with_parent(plan, i);
}
