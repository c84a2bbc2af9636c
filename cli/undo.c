/* SPDX-License-Identifier: MIT */
/* agentjail undo */
#include "review/snapshot/undo.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "base/path.h"
#include "cli/commands.h"
#include "host/places.h"
#include "host/workspace_states.h"
#include "plan/session.h"
#include "tools/log/runs.h"

#define WHO_MAKES_ONE \
    "a run keeps one if it changes the workspace, under an agent's profile or with --snapshot yes"

enum {
    LOCK_MS = 60000,
    MILLION = 1000000,
};

static const char *const fate_names[] = {
    [UNDO_NOTHING] = "stays",  [UNDO_RESTORES] = "restores", [UNDO_CONFLICTS] = "conflict",
    [UNDO_LACKS] = "not kept", [UNDO_IGNORED] = "ignored",   [UNDO_FOREIGN] = "other work tree",
    [UNDO_PACKED] = "packed",  [UNDO_BLOCKED] = "conflict",
};

/* An id may name a run of any workspace. Without one, those above or beneath `here` are a hint. */
static const struct run_record *find_run(const char *wanted, const char *here)
{
    static run_records candidates;
    static strings workspaces;

    workspaces = workspace_states_list();
    vec_each (workspace, &workspaces) {
        autostore struct snapshot_store store = {0};
        snapshot_records records = {0};

        if ((wanted || path_within(here, *workspace) || path_within(*workspace, here)) &&
            snapshot_store_open(&store, *workspace, false))
            snapshot_store_records(&store, &records);
        vec_each (record, &records)
            vec_push(&candidates, (struct run_record){.id = xstrdup(record->id),
                                                      .workspace = *workspace,
                                                      .started = record->started / MILLION});
        free(records.items);
    }
    return runs_pick(&candidates, wanted, here, "snapshot",
                     wanted ? "`agentjail store` lists the snapshots; paths go after --"
                            : WHO_MAKES_ONE);
}

/* An undo of some paths, or one that was cut short, leaves its run as the one to go on with. */
static bool is_default(const struct undo *undo, const struct snapshot_record *record)
{
    return record->kind == SNAPSHOT_OF_RUN ||
           (record->kind == SNAPSHOT_OF_UNDO &&
            !snapshot_record_has(&undo->store, record, SNAPSHOT_PLANNED));
}

static void choose(struct undo *undo, const struct args *args)
{
    const char *here = session_enter();
    const struct run_record *named = args->run ? find_run(args->run, here) : NULL;
    bool only_looks = args->list || args->json;

    undo->workspace = named ? named->workspace : here;
    if (snapshot_store_open(&undo->store, undo->workspace, false)) {
        if (!snapshot_store_lock(&undo->store, only_looks ? SNAPSHOT_TO_ADD : SNAPSHOT_TO_CHANGE,
                                 LOCK_MS) ||
            !snapshot_store_records(&undo->store, &undo->records))
            die_errno("cannot use the snapshots in %s", undo->store.path);
    } else if (errno != ENOENT) {
        die_errno("cannot open the snapshots in %s", undo->store.path);
    }
    vec_each (record, &undo->records)
        if (!undo->target &&
            (named ? string_equal(record->id, named->id) : is_default(undo, record)))
            undo->target = record;
    if (!undo->target) {
        /* This dies with its own advice if the workspace has no snapshot at all. */
        const struct run_record *newest = find_run(NULL, here);

        die_with_fix(error_of("no run of this workspace has a snapshot left"),
                     "to reverse a later undo, `agentjail undo %s`", newest->id);
    }
    if (!only_looks && snapshot_record_is_claimed(&undo->store, undo->target))
        die_with_fix(error_of("the run %s is still going", undo->target->id),
                     "wait, or end it with `agentjail stop %s`", undo->target->id);
}

/* The last component is not followed, since it may be a symlink that the run made. */
static char *resolve(const char *typed, const char *workspace)
{
    autofree char *path = path_absolute(typed);

    if (path_within(path, workspace) && !strstr(path, "/.."))
        return take_memory(&path);
    autofree char *parent = path_parent(path);
    autofree char *folder = path_canonical(parent);
    return string_equal(path_name(path), "..") ? path_canonical(path)
                                               : path_join(folder, path_name(path));
}

static const char *verb_of(const struct snapshot_row *row)
{
    return !row->sides[SIDE_BEFORE] ? "added" : !row->sides[SIDE_AFTER] ? "deleted" : "modified";
}

static bool is_listed(const struct undo *undo, size_t index)
{
    const struct undo_step *step = &undo->plan.steps[index];

    return step->selected && (undo->plan.rows.items[index].shown || step->fate > UNDO_RESTORES);
}

static void print_list(const struct undo *undo)
{
    struct columns table = {0};
    size_t objects = 0;

    for (size_t i = 0; i < undo->plan.rows.count; i++) {
        const struct snapshot_row *row = &undo->plan.rows.items[i];
        enum undo_fate fate = undo->plan.steps[i].fate;

        if (!is_listed(undo, i))
            continue;
        if (row->role == ROLE_OBJECT) {
            objects++;
            continue;
        }
        autofree char *name = places_abbreviate(row->path, undo->workspace);
        autofree char *cell =
            xasprintf("%s%s", name, S_ISDIR(snapshot_row_entry(row)->mode) ? "/" : "");
        autofree char *verb = fate == UNDO_RESTORES
                                  ? xstrdup(verb_of(row))
                                  : xasprintf("%s, %s", verb_of(row), fate_names[fate]);
        columns_row(&table, fate > UNDO_RESTORES ? STYLE_WARNING : STYLE_PLAIN, verb, cell);
    }
    if (objects > 0)
        columns_line(&table, STYLE_PLAIN, "%zu of git's object files %s packed, deleted or changed",
                     objects, objects == 1 ? "was" : "were");
    columns_print(&table);
}

static void print_json(const struct undo *undo)
{
    autotext struct text out = {0};

    for (size_t i = 0; i < undo->plan.rows.count; i++) {
        const struct snapshot_row *row = &undo->plan.rows.items[i];

        if (!is_listed(undo, i))
            continue;
        text_printf(&out, "%s\n{\"path\":", out.length ? "," : "[");
        text_add_json(&out, path_within(row->path, undo->workspace)
                                ? path_relative(row->path, undo->workspace)
                                : row->path);
        text_printf(&out, ",\"change\":\"%s\",\"fate\":\"%s\"}", verb_of(row),
                    fate_names[undo->plan.steps[i].fate]);
    }
    text_add(&out, out.length ? "\n]\n" : "[]\n");
    stdout_write(&out);
}

int command_undo(const struct args *args)
{
    static struct undo undo;
    size_t count = 0;

    signal(SIGXFSZ, SIG_IGN);
    choose(&undo, args);
    undo.force = args->force;
    vec_each (path, &args->rest) {
        if (!**path)
            die_with_fix(error_of("a path is empty"), "for all paths, give none");
        vec_push(&undo.paths, resolve(*path, undo.workspace));
    }
    undo_prepare(&undo);
    struct time_text time = runs_format_time(undo.target->started / MILLION);
    autofree char *which =
        xasprintf("%s %s (%s %.5s)", undo.target->kind == SNAPSHOT_OF_RUN ? "run" : "undo",
                  undo.target->id, time.date, time.clock);

    if (args->list || args->json) {
        report("the changes of %s%s", which,
               undo.plan.end_is_unknown ? ", and any later ones, since its end is not recorded"
                                        : "");
        (args->json ? print_json : print_list)(&undo);
        return 0;
    }
    bool changed = undo_carry_out(&undo, &count);
    undo_report_remains(&undo);
    if (!changed) {
        stdout_line("%s has nothing%s to put back", which, undo.paths.count ? " there" : "");
        return 0;
    }
    stdout_line("took back %zu %s of %s; `agentjail undo %s` reverses this", count,
                count == 1 ? "change" : "changes", which, undo.record.id);
    undo_commit(&undo);
    return 0;
}
