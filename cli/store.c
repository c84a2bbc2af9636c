/* SPDX-License-Identifier: MIT */
/* agentjail store */
#include <inttypes.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "cli/stored.h"
#include "host/places.h"
#include "plan/session.h"
#include "review/held_changes.h"
#include "supervisor/home/home_store.h"
#include "tools/log/runs.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    THOUSAND = 1000,
};

static const char *const kind_names[] = {"home", "review", "held", "snapshots", "logs"};

static char *age_text(time_t then)
{
    long age = (long)(time(NULL) - then);

    return age >= 2L * DAY ? xasprintf("%ld days", age / DAY)
           : age >= HOUR   ? xasprintf("%ld h", age / HOUR)
                           : xasprintf("%ld min", age > 0 ? age / MINUTE : 0);
}

static void add_rows(struct columns *table, const struct stored *item)
{
    size_t count = item->kind == STORED_LOGS ? item->count : item->runs.count;
    autofree char *place = item->workspace ? places_abbreviate(item->workspace, NULL) : NULL;
    autofree char *where = xasprintf("%s%s", place ?: "unknown",
                                     place && stored_is_orphan(item->workspace) ? " (gone)" : "");
    autofree char *runs = xasprintf("%zu %s", count, count == 1 ? "run" : "runs");
    autofree char *size = stored_size_text(item->bytes);
    autofree char *age = age_text(item->changed);

    columns_row(table, STYLE_PLAIN, kind_names[item->kind],
                item->kind >= STORED_SNAPSHOTS ? runs : item->name, size, age, where);
    vec_each (run, &item->runs) {
        autofree char *since = age_text(run->started);

        columns_row(table, STYLE_FAINT, run->is_undo ? "  undo" : "  run", run->id, NULL, since);
    }
}

static uint64_t total_of(const stored_list *list)
{
    uint64_t total = 0;

    vec_each (item, list)
        total += item->bytes;
    return total;
}

static void print_table(const stored_list *list)
{
    struct columns table = {0};
    autofree char *total = stored_size_text(total_of(list));
    autofree char *state = places_abbreviate(places_state(), NULL);

    if (list->count > 0)
        columns_row(&table, STYLE_HEADING, "KIND", "NAME", "SIZE", "AGE", "WORKSPACE");
    vec_each (item, list)
        add_rows(&table, item);
    columns_line(&table, STYLE_PLAIN, "%s is kept in %s", list->count ? total : "Nothing", state);
    columns_print(&table);
}

static void add_time(struct text *out, const char *key, time_t time)
{
    text_printf(out, ",\"%s\":\"%s\"", key, runs_format_time((uint64_t)time * THOUSAND).utc);
}

static void print_json(const stored_list *list)
{
    autotext struct text out = {0};

    vec_each (item, list) {
        text_printf(&out, "%s\n{\"kind\":\"%s\",\"name\":", out.length ? "," : "[",
                    kind_names[item->kind]);
        text_add_json(&out, item->name);
        text_add(&out, ",\"workspace\":");
        text_add_json(&out, item->workspace);
        text_add(&out, ",\"path\":");
        text_add_json(&out, item->path);
        text_printf(&out, ",\"bytes\":%" PRIu64, item->bytes);
        add_time(&out, "changed", item->changed);
        text_add(&out, item->kind == STORED_SNAPSHOTS ? ",\"runs\":[" : "");
        vec_each (run, &item->runs) {
            text_printf(&out, "%s{\"run\":", run == item->runs.items ? "" : ",");
            text_add_json(&out, run->id);
            text_printf(&out, ",\"undo\":%s", run->is_undo ? "true" : "false");
            add_time(&out, "started", run->started);
            text_add(&out, "}");
        }
        text_add(&out, item->kind == STORED_SNAPSHOTS ? "]}" : "}");
    }
    text_add(&out, out.length ? "\n]\n" : "[]\n");
    stdout_write(&out);
}

/* Reviews and held changes are somebody's work, so they go only with `discard`. */
static bool prune(const struct stored *item)
{
    __attribute__((cleanup(strings_free))) strings removed = {0};
    bool is_orphan = item->workspace && stored_is_orphan(item->workspace);
    struct error error;

    if (is_orphan && (item->kind == STORED_HOME || item->kind == STORED_SNAPSHOTS))
        report("deleting the %s%s%s of %s, which is gone", kind_names[item->kind],
               item->name ? " " : "", item->name ?: "", item->workspace);
    if (item->kind == STORED_SNAPSHOTS && !stored_prune_snapshots(item->workspace)) {
        report_errno("cannot prune %s", item->path);
        return false;
    }
    if (item->kind == STORED_HELD && is_orphan && !item->name)
        held_changes_drop_if_none(item->workspace);
    if (item->kind == STORED_HOME && is_orphan &&
        !home_store_remove(item->workspace, &removed, &error)) {
        report_error(&error);
        return false;
    }
    return true;
}

int command_store(const struct args *args)
{
    static stored_list before, list;
    bool pruned = true;

    session_enter();
    if (args->prune) {
        before = stored_find();
        vec_each (item, &before)
            pruned &= prune(item);
    }
    list = stored_find();
    if (args->prune) {
        uint64_t had = total_of(&before);
        autofree char *freed = stored_size_text(had > total_of(&list) ? had - total_of(&list) : 0);

        report("freed %s", freed);
    }
    (args->json ? print_json : print_table)(&list);
    return pruned ? 0 : EXIT_FAILED;
}
