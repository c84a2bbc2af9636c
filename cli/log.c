/* SPDX-License-Identifier: MIT */
/* agentjail log */
#include <unistd.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "cli/log_rows.h"
#include "host/places.h"
#include "plan/session.h"
#include "tools/jsontext.h"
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

static bool is_safe_to_print(const char *bytes, size_t length)
{
    size_t ascii = 0;

    while (ascii < length && bytes[ascii] >= ' ' && bytes[ascii] <= '~')
        ascii++;
    autofree char *rest = xstrndup(bytes + ascii, length - ascii);
    autofree char *escaped = string_escaped(rest);
    return string_equal(escaped, rest);
}

/* A line is copied as it is, unless it has a control character, which agentjail never writes. */
static void add_json(const struct log_reader *reader)
{
    if (is_safe_to_print(reader->line, reader->length))
        text_add_bytes(&out, reader->line, reader->length);
    else
        jsontext_add(&out, reader->entry.tree, JSON_COMPACT);
    text_add(&out, "\n");
}

static void list_runs(const struct args *args)
{
    static run_records runs;
    struct columns table = {0};

    session_enter();
    runs = runs_list(args->run ?: "");
    if (!args->json)
        columns_row(&table, STYLE_HEADING, "RUN", "STARTED", "WORKSPACE");
    vec_each (run, &runs) {
        if (!run->workspace) /* it never started */
            continue;
        autofree char *place = places_abbreviate(run->workspace, NULL);
        struct time_text time = runs_format_time(run->started);
        autofree char *when = xasprintf("%s %s", time.date, time.clock);

        if (args->json)
            jsontext_print(json_pack("{so ss so so}", "run", jsontext_string(run->id), "time",
                                     time.utc, "workspace", jsontext_string(run->workspace), "log",
                                     jsontext_string(run->log)),
                           JSON_COMPACT);
        else
            columns_row(&table, STYLE_PLAIN, run->id, when, place);
    }
    columns_print(&table);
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
    if (args->suggest)
        log_suggest_format(&out, args->json);
    flush();
    if (args->suggest && reader.entries > 0)
        log_suggest_warn();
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
