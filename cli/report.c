/* SPDX-License-Identifier: MIT */
/* agentjail report */
#include <string.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/report_view.h"
#include "host/host.h"
#include "plan/session.h"
#include "tools/log/log_reader.h"
#include "tools/log/log_suggest.h"

static struct tally tally;

static void add_log(const char *path)
{
    struct log_reader reader = {.path = path};
    struct error error;

    if (!log_reader_try_open(&reader, &error)) {
        report("%s; it was skipped", error.what);
        tally.skipped_logs++;
        log_reader_close(&reader);
        return;
    }
    while (log_reader_next(&reader)) {
        tally_add(&tally, &reader.entry);
        log_suggest_cover(&reader.entry);
    }
    log_reader_warn(&reader);
    tally.logs += reader.entries > 0;
    tally.skipped_logs += reader.entries == 0;
    tally.skipped_lines += reader.damaged;
    log_reader_close(&reader);
}

/* A folder serves where its logs would not fit on a command line. */
static void add_operand(const char *path)
{
    autodir DIR *folder = host_list(path, HOST_ANY);

    if (!folder)
        add_log(path);
    for (const struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        autofree char *inner = xasprintf("%s/%s", path, entry->d_name);

        if (entry->d_type == DT_DIR) {
            add_operand(inner);
        } else if (entry->d_type == DT_REG && string_ends_with(inner, ".jsonl")) {
            add_log(inner);
        } else if (strstr(entry->d_name, ".jsonl")) {
            /* A link, or a rotated or compressed log. */
            report("%s was skipped: a folder stands only for its regular .jsonl files", inner);
            tally.skipped_logs++;
        }
    }
}

int command_report(const struct args *args)
{
    if (args->json && args->markdown)
        die("report takes --json or --markdown, not both");
    if (args->rest.count == 0)
        die_with_fix(error_of("report needs a log, or a folder of logs"),
                     "for the recorded runs: agentjail report ~/.local/state/agentjail/logs");
    session_enter();
    vec_each (path, &args->rest)
        (string_equal(*path, "-") ? add_log : add_operand)(*path);
    if (tally.logs == 0)
        die_with_fix(error_of("there is no log to report on"),
                     "name each log, or a folder of files whose names end in .jsonl");
    tally_sort(&tally);
    (args->json       ? report_view_json
     : args->markdown ? report_view_markdown
                      : report_view_text)(&tally);
    return 0;
}
