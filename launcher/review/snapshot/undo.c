/* SPDX-License-Identifier: MIT */
/*
 * An undo is a record like a run's, so it can be undone in the same way. Both of its lists, and a
 * copy of all that it will overwrite, are on the disk before the workspace changes.
 */
#include "review/snapshot/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/path.h"
#include "host/places.h"
#include "review/review_commands.h"
#include "review/snapshot/snapshot_contents.h"
#include "review/snapshot/snapshot_fill.h"
#include "review/snapshot/snapshot_walk.h"
#include "review/snapshot/undo_apply.h"

#define UNCHANGED "nothing was changed"

enum {
    MAX_NAMED = 25,
    FEW_COPIES = 200, /* with more, one sync of the file system is quicker than one for each */
};

static _Noreturn void refuse_list(const struct undo *undo, const char *fix)
{
    die_with_fix(error_of("the snapshot of run %s %s; " UNCHANGED, undo->target->id,
                          errno == EBADMSG ? "is damaged"
                          : errno == ENOTSUP
                              ? "is from a later release of agentjail"
                              : error_of("cannot be read: %s", strerror(errno)).what),
                 "%s", fix);
}

static void read_lists(struct undo *undo)
{
    const struct snapshot_store *store = &undo->store;
    bool is_planned = snapshot_record_has(store, undo->target, SNAPSHOT_PLANNED);

    if (!snapshot_store_read(store, undo->target, SNAPSHOT_BEFORE, &undo->lists[SIDE_BEFORE]))
        refuse_list(undo, "`agentjail store` lists the other snapshots");
    if (snapshot_store_read(store, undo->target, is_planned ? SNAPSHOT_PLANNED : SNAPSHOT_AFTER,
                            &undo->lists[SIDE_AFTER]))
        return;
    if (errno != ENOENT && (errno != EBADMSG || !undo->force))
        refuse_list(undo, "its start is whole, and --force goes back to that, over any later work");
    undo->plan.end_is_unknown = true;
}

/* Finds an earlier attempt at the same undo, which knows how the paths were that it has done. */
static bool read_attempt(struct undo *undo)
{
    undo->record =
        snapshot_record_new(NULL, undo->paths.count ? SNAPSHOT_OF_PARTIAL_UNDO : SNAPSHOT_OF_UNDO);
    undo->record.request = hash_fnv1a(HASH_START, undo->target->id, sizeof(undo->target->id));
    vec_each (path, &undo->paths)
        undo->record.request = hash_fnv1a(undo->record.request, *path, strlen(*path) + 1);
    if (undo->record.started <= undo->records.items[0].started)
        undo->record.started = undo->records.items[0].started + 1;
    vec_each (record, &undo->records)
        if (record->request == undo->record.request)
            return snapshot_record_has(&undo->store, record, SNAPSHOT_PLANNED) &&
                   snapshot_store_read(&undo->store, record, SNAPSHOT_BEFORE,
                                       &undo->lists[SIDE_RESUMED]);
    return false;
}

static void look_at_workspace(struct undo *undo)
{
    autosnapshotwalk struct snapshot_walk walk = {0};
    autoscan struct scan scanner = {.mode = SCANNER_AS_OWNER};
    struct error error;

    vec_push(&undo->roots, xstrdup(undo->workspace));
    vec_each (entry, &undo->lists[SIDE_BEFORE].entries)
        if ((entry->flags & SNAPSHOT_ROOT) && !string_equal(entry->path, undo->workspace))
            vec_push(&undo->roots, entry->path);
    vec_each (root, &undo->roots) {
        autoclose int folder = file_open_exact(AT_FDCWD, *root, O_PATH | O_DIRECTORY, 0);

        if (folder < 0)
            die_with_fix(error_of("cannot open %s, where the run %s worked: %s", *root,
                                  undo->target->id,
                                  errno == ELOOP ? "it is now a symlink" : strerror(errno)),
                         "put that folder back");
        vec_push(&walk.roots, xstrdup(*root));
    }
    snapshot_walk_follow(&walk, &undo->lists[SIDE_BEFORE]);
    snapshot_walk_follow(&walk, &undo->lists[SIDE_AFTER]);
    if (!snapshot_walk_list(&walk, &scanner, &error) ||
        !snapshot_walk_measure(&walk, &undo->lists[SIDE_NOW], &error))
        die_because(&error, "cannot list the workspace");
    vec_each (entry, &undo->lists[SIDE_NOW].entries)
        entry->flags |= SNAPSHOT_LIVE;
}

static void check_paths(const struct undo *undo)
{
    vec_each (path, &undo->paths) {
        bool found = false;

        vec_each (row, &undo->plan.rows)
            found = found || ((row->sides[SIDE_BEFORE] || row->sides[SIDE_AFTER]) &&
                              path_within(row->path, *path));
        if (!found)
            die_with_fix(error_of("the snapshot of run %s has nothing at %s; " UNCHANGED,
                                  undo->target->id, *path),
                         "`agentjail undo %s --list` shows the paths", undo->target->id);
    }
}

void undo_prepare(struct undo *undo)
{
    struct snapshot_list *lists = undo->lists;

    undo->plan =
        (struct undo_plan){.store = &undo->store, .paths = &undo->paths, .force = undo->force};
    read_lists(undo);
    bool resumes = read_attempt(undo);
    review_pass_over_own_modes();
    look_at_workspace(undo);
    undo->plan.rows =
        snapshot_diff(&undo->store, (const struct snapshot_list *[SIDE_COUNT]){
                                        &lists[SIDE_BEFORE],
                                        &lists[undo->plan.end_is_unknown ? SIDE_NOW : SIDE_AFTER],
                                        &lists[SIDE_NOW],
                                        resumes ? &lists[SIDE_RESUMED] : NULL,
                                    });
    check_paths(undo);
    undo_plan_make(&undo->plan);
}

static void add_name(const struct undo *undo, strings *names, size_t *count, const char *path)
{
    if (++*count <= MAX_NAMED)
        vec_push(names, places_abbreviate(path, undo->workspace));
}

static bool report_names(struct error heading, strings *names, size_t count)
{
    if (count > MAX_NAMED)
        vec_push(names, xasprintf("and %zu more", count - MAX_NAMED));
    if (count > 0)
        report_rows(heading, names);
    strings_free(names);
    return count > 0;
}

/* False if no path has that fate. */
static bool report_fate(const struct undo *undo, enum undo_fate fate, struct error heading)
{
    strings names = {0};
    size_t count = 0;

    for (size_t i = 0; i < undo->plan.rows.count; i++)
        if (undo->plan.steps[i].fate == fate)
            add_name(undo, &names, &count, undo->plan.rows.items[i].path);
    return report_names(heading, &names, count);
}

/* To a snapshot, a file that the run moved is one that it deleted and another that it added. */
static bool may_remove_what_was_moved(const struct undo *undo)
{
    bool is_missing = false;
    bool removes = false;

    for (size_t i = 0; i < undo->plan.rows.count; i++) {
        const struct snapshot_row *row = &undo->plan.rows.items[i];

        is_missing |= undo->plan.steps[i].fate == UNDO_LACKS && !row->sides[SIDE_NOW];
        removes |= undo_step_acts(&undo->plan.steps[i]) && row->role == ROLE_WORK &&
                   !row->sides[SIDE_BEFORE];
    }
    return is_missing && removes;
}

void undo_report_remains(const struct undo *undo)
{
    struct error lacking =
        error_of("these cannot be put back, since they were ignored, too large or unreadable:");
    struct error foreign;

    if (may_remove_what_was_moved(undo))
        error_set_with_fix(
            &lacking, lacking,
            "if the run only moved one, this undo has removed it from its new place;\n"
            "`agentjail undo %s -- NEW-PATH` brings it back there",
            undo->record.id);
    error_set_with_fix(&foreign, error_of("these stay, since they are another work tree's:"),
                       "if the run changed one, name it: agentjail undo %s -- PATH",
                       undo->target->id);
    report_fate(undo, UNDO_LACKS, lacking);
    report_fate(undo, UNDO_IGNORED, error_of("the run added these, which are ignored and stay:"));
    report_fate(undo, UNDO_FOREIGN, foreign);
    report_fate(
        undo, UNDO_PACKED,
        error_of("git has since packed these refs, so they may still be as the run left them:"));
    if (undo->lists[SIDE_AFTER].entries.count > 0 &&
        (undo->lists[SIDE_AFTER].entries.items[0].flags & SNAPSHOT_WITH_HELD))
        report_with_fix(error_of("the run also left held changes, which boxes still see unless you "
                                 "have dealt with them"),
                        "look with `agentjail diff --held`, then `agentjail discard --held`");
}

static void refuse_conflicts(const struct undo *undo)
{
    struct error heading;

    error_set_with_fix(&heading,
                       error_of(UNCHANGED ", since these folders are in the way, and the snapshot "
                                          "could not keep what they hold:"),
                       "move them away, and try again");
    if (report_fate(undo, UNDO_BLOCKED, heading))
        die_quietly();
    error_set_with_fix(
        &heading,
        undo->plan.end_is_unknown
            ? error_of(UNCHANGED ", since the end of run %s was not recorded, and these may be "
                                 "later work:",
                       undo->target->id)
            : error_of(UNCHANGED
                       ", since these have changed since run %s, or are too large to keep:",
                       undo->target->id),
        "put back only other paths, with `agentjail undo %s -- PATH...`, or add --force",
        undo->target->id);
    if (!undo->force && report_fate(undo, UNDO_CONFLICTS, heading))
        die_quietly();
}

static void refuse_damage(const struct undo *undo)
{
    struct error heading;
    strings names = {0};
    size_t count = 0;

    for (size_t i = 0; i < undo->plan.rows.count; i++) {
        const struct snapshot_entry *before = undo->plan.rows.items[i].sides[SIDE_BEFORE];

        if (!before || !undo_step_acts(&undo->plan.steps[i]) ||
            snapshot_contents_verify(&undo->store, before))
            continue;
        if (errno != EBADMSG && errno != ENOENT)
            die_errno(UNCHANGED ", since the copy of %s cannot be read", before->path);
        add_name(undo, &names, &count, before->path);
    }
    if (count == 0)
        return;
    /* No later snapshot may share those copies. */
    unlinkat(undo->store.folder, SNAPSHOT_LATEST, 0);
    error_set_with_fix(
        &heading,
        error_of(UNCHANGED ", since the snapshot of run %s is damaged at:", undo->target->id),
        "the other paths can be put back, with `agentjail undo %s -- PATH...`", undo->target->id);
    report_names(heading, &names, count);
    die_quietly();
}

static _Noreturn void fail_in_store(const struct undo *undo, const char *what)
{
    die_with_fix(error_of(UNCHANGED ", since %s cannot be kept in %s: %s", what, undo->store.path,
                          strerror(errno)),
                 "make room there, and run the same command again");
}

/* The path as it is now, with a copy if that is about to be needed or is at hand. */
static struct snapshot_entry keep_present(struct undo *undo, const struct snapshot_row *row,
                                          bool acts)
{
    struct snapshot_entry entry = *row->sides[SIDE_NOW];
    const struct snapshot_entry *after = row->sides[SIDE_AFTER];

    entry.flags &= (uint16_t)~SNAPSHOT_LIVE;
    if (!entry.size || entry.size > SNAPSHOT_MAX_BYTES)
        return entry;
    if (acts && !snapshot_contents_keep(&undo->store, &entry, after, NULL))
        fail_in_store(undo, error_of("a copy of %s", entry.path).what);
    if (acts && !(entry.flags & SNAPSHOT_KEPT) && !undo->force)
        die_with_fix(error_of(UNCHANGED ", since %s cannot be read to keep a copy", entry.path),
                     "add --force to do without one");
    if (!acts && after && after->contents && after->version == entry.version &&
        !(after->flags & SNAPSHOT_RECENT))
        snapshot_contents_share(&entry, after);
    return entry;
}

/* Whether an earlier attempt has been at work on the path. */
static bool was_begun(const struct undo *undo, const struct snapshot_row *row, bool acts)
{
    const struct snapshot_entry *now = row->sides[SIDE_NOW];

    if (undo->lists[SIDE_RESUMED].entries.count == 0 || row->unknown[SIDE_RESUMED] ||
        row->unknown[SIDE_BEFORE] ||
        snapshot_contents_same(&undo->store, row->sides[SIDE_RESUMED], now))
        return false;
    return acts ? !now || S_ISDIR(now->mode)
                : snapshot_contents_same(&undo->store, now, row->sides[SIDE_BEFORE]);
}

static bool sync_file(int folder, const char *name)
{
    autoclose int file = file_open_exact(folder, name, O_RDONLY, 0);

    return file >= 0 && fsync(file) == 0;
}

static bool sync_record(const struct undo *undo, const strings *copies)
{
    const struct snapshot_store *store = &undo->store;
    autofree char *before = snapshot_record_file(&undo->record, SNAPSHOT_BEFORE);
    autofree char *planned = snapshot_record_file(&undo->record, SNAPSHOT_PLANNED);

    if (copies->count > FEW_COPIES)
        return syncfs(store->folder) == 0;
    vec_each (name, copies)
        if (!sync_file(store->contents, *name))
            return false;
    return sync_file(store->folder, planned) && sync_file(store->folder, before) &&
           fsync(store->contents) == 0 && fsync(store->folder) == 0;
}

/* Stores this undo's own record. False if it changes nothing. */
static bool write_record(struct undo *undo, size_t *count)
{
    __attribute__((cleanup(strings_free))) strings overwritten = {0};
    struct snapshot_list from = {0};
    struct snapshot_list to = {0};
    bool changes = false;

    for (size_t i = 0; i < undo->plan.rows.count; i++) {
        const struct snapshot_row *row = &undo->plan.rows.items[i];
        bool acts = undo_step_acts(&undo->plan.steps[i]);
        bool begun = was_begun(undo, row, acts);
        struct snapshot_entry present = {0};

        if (row->sides[SIDE_NOW])
            present = keep_present(undo, row, acts);
        const struct snapshot_entry *now = present.path ? &present : NULL;
        const struct snapshot_entry *first = begun ? row->sides[SIDE_RESUMED] : now;
        const struct snapshot_entry *last = acts || begun ? row->sides[SIDE_BEFORE] : now;
        if (acts && present.contents)
            vec_push(&overwritten, snapshot_contents_name(&present));
        if (first)
            vec_push(&from.entries, *first);
        if (last)
            vec_push(&to.entries, *last);
        changes |= acts || begun;
        *count += (acts || begun) && row->shown;
    }
    if (changes && (!snapshot_store_write(&undo->store, &undo->record, SNAPSHOT_PLANNED, &to) ||
                    !snapshot_store_write(&undo->store, &undo->record, SNAPSHOT_BEFORE, &from) ||
                    !sync_record(undo, &overwritten)))
        fail_in_store(undo, "the record of this undo");
    free(from.entries.items);
    free(to.entries.items);
    return changes;
}

bool undo_carry_out(struct undo *undo, size_t *count)
{
    refuse_conflicts(undo);
    refuse_damage(undo);
    if (!write_record(undo, count))
        return false;
    undo_apply(&undo->plan, &undo->roots);
    return true;
}

void undo_commit(const struct undo *undo)
{
    autofree char *planned = snapshot_record_file(&undo->record, SNAPSHOT_PLANNED);
    autofree char *after = snapshot_record_file(&undo->record, SNAPSHOT_AFTER);

    if (renameat(undo->store.folder, planned, undo->store.folder, after) < 0)
        die_with_fix(error_of("all is put back, but that cannot be noted in %s: %s",
                              undo->store.path, strerror(errno)),
                     "make room there, and run the same command again");
}
