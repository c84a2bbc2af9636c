/* agentjail log */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "cli/log_rows.h"
#include "host/places.h"
#include "plan/session.h"
#include "tools/log/log_reader.h"
#include "tools/log/log_suggest.h"
#include "tools/log/runs.h"

enum {
    FLUSH_AT = 64 << 10,
};

static struct text out;

static void flush(void)
{
    stdout_write(&out);
    text_clear(&out);
}

/* A line passes as it is, unless someone else than agentjail has put a control character in it. */
static void add_json(const struct log_reader *reader)
{
    static struct text line, safe;

    text_clear(&line);
    text_clear(&safe);
    text_add_bytes(&line, reader->line, reader->length);
    if (reader->entry.tree)
        text_add_escaped(&safe, line.data);
    if (!reader->entry.tree || safe.length == line.length) {
        text_add_bytes(&out, line.data, line.length);
    } else {
        autofree char *ascii = json_dumps(reader->entry.tree, JSON_COMPACT | JSON_ENSURE_ASCII);
        char *rest = ascii;

        text_add(&out, strsep(&rest, "\x7f") ?: "{}");
        while (rest)
            text_printf(&out, "\\u007f%s", strsep(&rest, "\x7f"));
    }
    text_add(&out, "\n");
}

static int oldest_first(const void *a, const void *b)
{
    const struct run_record *first = a, *second = b;

    return (first->started > second->started) - (first->started < second->started);
}

static void add_run_as_json(const struct run_record *run, time_t seconds)
{
    char when[32] = "";
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%SZ", &parts);
    text_add(&out, "{\"run\":");
    text_add_json(&out, run->id);
    text_printf(&out, ",\"time\":\"%s\",\"workspace\":", when);
    text_add_json(&out, run->workspace);
    text_add(&out, ",\"log\":");
    text_add_json(&out, run->log);
    text_add(&out, "}\n");
}

static void list_runs(const struct args *args)
{
    static run_records runs;
    struct columns table = {0};

    session_enter();
    runs = runs_list(args->run ?: "");
    if (runs.count > 0)
        qsort(runs.items, runs.count, sizeof(*runs.items), oldest_first);
    if (!args->json)
        columns_row(&table, STYLE_HEADING, "RUN", "STARTED", "WORKSPACE");
    vec_each (run, &runs) {
        time_t seconds = (time_t)(run->started / 1000);
        char when[32] = "";
        struct tm parts;

        if (!run->workspace) /* it never started */
            continue;
        autofree char *place = places_abbreviate(run->workspace, NULL);
        if (localtime_r(&seconds, &parts))
            strftime(when, sizeof(when), "%Y-%m-%d %H:%M:%S", &parts);
        if (args->json)
            add_run_as_json(run, seconds);
        else
            columns_row(&table, STYLE_PLAIN, run->id, when, place);
    }
    columns_print(&table);
    flush();
}

static int show_run(const struct args *args)
{
    struct log_reader reader = {.follow = args->follow, .before_wait = flush};
    size_t width = isatty(STDOUT_FILENO) ? stdout_width() : 0;

    log_reader_choose(&reader, args->run);
    log_reader_open(&reader);
    while (log_reader_next(&reader)) {
        if (args->denied && !entry_is_refusal(&reader.entry))
            continue;
        if (args->suggest)
            log_suggest_add(&reader.entry);
        else if (args->json)
            add_json(&reader);
        else
            log_rows_add(&out, &reader.entry, width);
        if (out.length >= FLUSH_AT)
            flush();
    }
    flush();
    if (args->suggest && reader.entries > 0)
        log_suggest_print(args->json);
    log_reader_warn(&reader);
    log_reader_close(&reader);
    return reader.entries > 0 ? 0 : EXIT_FAILED;
}

int command_log(const struct args *args)
{
    if (!args->list)
        return show_run(args);
    if (args->follow || args->denied || args->suggest)
        die("log --list shows runs, so --follow, --denied and --suggest do not go with it");
    list_runs(args);
    return 0;
}
