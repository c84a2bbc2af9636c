/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/findings.h"

#include "base/columns.h"
#include "base/report.h"
#include "base/table.h"
#include "host/places.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    MAX_KEPT = 10000,
    MAX_PRINTED = 25,
    MAX_COLUMN = 40,
};

struct summary_row {
    char *path;
    char *reason;
};

static VEC(struct summary_row) findings;
static struct table known;
static bool any_change;

void findings_log_reason(const char *path, const char *action, const char *reason)
{
    struct event event = {.kind = EVENT_GUARD};

    any_change |= !string_equal(action, "rearmed") && !string_equal(action, "carried");
    field_string(&event.fields, "path", path);
    field_string(&event.fields, "action", action);
    if (reason)
        field_string(&event.fields, "reason", reason);
    event_emit(&event);
}

void findings_log(const char *path, const char *action)
{
    findings_log_reason(path, action, NULL);
}

void findings_add(const char *path, const char *action, const char *format, ...)
{
    struct text reason = {0};
    va_list args;

    if (findings.count >= MAX_KEPT || table_get_string(&known, path))
        return;
    table_put_string(&known, path, &findings);
    va_start(args, format);
    text_vprintf(&reason, format, args);
    va_end(args);
    findings_log_reason(path, action, reason.data);
    vec_push(&findings, (struct summary_row){xstrdup(path), text_take(&reason)});
}

bool findings_any_change(void)
{
    return any_change;
}

void findings_print(const char *workspace)
{
    size_t count = findings.count < MAX_PRINTED ? findings.count : MAX_PRINTED;
    struct columns table = {.widest_cell = MAX_COLUMN};
    strings rows = {0};

    for (size_t i = 0; i < count; i++) {
        autofree char *name = places_abbreviate(findings.items[i].path, workspace);
        columns_row(&table, STYLE_PLAIN, name, findings.items[i].reason);
    }
    columns_to_lines(&table, &rows);
    if (findings.count > count)
        vec_push(&rows, xasprintf("and %zu more, in %s", findings.count - count, log_path()));
    if (count > 0) {
        pty_relay_prepare_findings();
        report_rows(
            error_of("check %s before you work outside the box", count == 1 ? "this" : "these"),
            &rows);
    }
    strings_free(&rows);
}
