/* SPDX-License-Identifier: MIT */
#include "cli/log_rows.h"

#include <inttypes.h>
#include <string.h>

#include "base/columns.h"
#include "host/places.h"
#include "tools/log/runs.h"

enum {
    EVENT_AT = 10,
    VERDICT_AT = 19,
    SUBJECT_AT = 26,
    DETAIL_AT = 54,
    WRAPPED_DETAIL_AT = 28,
    LONGEST_COMMAND = 200,
};

struct log_row {
    struct text subject;
    struct text detail;
    enum style style;
};

static void add_detail(struct log_row *row, const char *lead, const char *value)
{
    if (!value)
        return;
    text_add(&row->detail, row->detail.length > 0 ? ", " : "");
    text_add(&row->detail, lead);
    text_add(&row->detail, value);
}

static void add_size(struct text *out, uint64_t bytes, const char *direction)
{
    static const char units[] = "kMGTPE";
    uint64_t tenths = bytes / 100;
    size_t unit = 0;

    for (; tenths >= 10000; tenths /= 1000)
        unit++;
    if (bytes < 1000)
        text_printf(out, "%" PRIu64 " B %s", bytes, direction);
    else
        text_printf(out, "%" PRIu64 ".%" PRIu64 " %cB %s", tenths / 10, tenths % 10, units[unit],
                    direction);
}

static void describe_start(struct log_row *row, const struct entry *entry)
{
    const char *workspace = entry_get(entry, "workspace");
    autofree char *place = workspace ? places_abbreviate(workspace, NULL) : NULL;
    json_t *word;
    size_t index;

    json_array_foreach(json_object_get(entry->tree, "command"), index, word)
    {
        text_add(&row->subject, index > 0 ? " " : "");
        text_add_shell(&row->subject, json_string_value(word) ?: "");
    }
    if (row->subject.length > LONGEST_COMMAND) {
        row->subject.length = LONGEST_COMMAND;
        text_add(&row->subject, "...");
    }
    add_detail(row, "run ", entry_get(entry, "run"));
    add_detail(row, "in ", place);
    add_detail(row, "profile ", entry_get(entry, "profile"));
    row->style = STYLE_HEADING;
}

static void describe_exit(struct log_row *row, const struct entry *entry)
{
    text_printf(&row->subject, "status %s", entry_get(entry, "status") ?: "?");
    add_detail(row, "", entry_get(entry, "error"));
    add_detail(row, "lines lost: ", entry_get(entry, "lost_lines"));
    add_detail(row, "bytes of output lost: ", entry_get(entry, "lost_output"));
    row->style = STYLE_HEADING;
}

static void add_reasons(struct log_row *row, const struct entry *entry)
{
    const char *rule = entry_get(entry, "rule");

    add_detail(row, "", entry_get(entry, "reason"));
    if (!entry_has(entry, "host", rule ?: "") || entry_is_refusal(entry))
        add_detail(row, "rule ", rule);
    add_detail(row, "via ", entry_get(entry, "via") ?: entry_get(entry, "proxy"));
    add_detail(row, "by ", entry_has(entry, "comm", "") ? NULL : entry_get(entry, "comm"));
}

static void describe_attempt(struct log_row *row, const struct entry *entry)
{
    entry_add_destination(entry, &row->subject);
    if (entry_get(entry, "host"))
        add_detail(row, "", entry_get(entry, "address"));
    add_reasons(row, entry);
}

static void describe_close(struct log_row *row, const struct entry *entry)
{
    entry_add_destination(entry, &row->subject);
    add_size(&row->detail, entry_number(entry, "bytes_out"), "out, ");
    add_size(&row->detail, entry_number(entry, "bytes_in"), "in");
    add_detail(row, "", entry_get(entry, "error"));
    row->style = entry_get(entry, "error") ? STYLE_WARNING : STYLE_FAINT;
}

static void describe_request(struct log_row *row, const struct entry *entry)
{
    const char *port = entry_has(entry, "port", "443") ? NULL : entry_get(entry, "port");

    text_printf(&row->subject, "%s %s%s%s%s", entry_get(entry, "method") ?: "?",
                entry_get(entry, "host") ?: "?", port ? ":" : "", port ?: "",
                entry_get(entry, "path") ?: "");
    add_detail(row, "", entry_get(entry, "status"));
    add_reasons(row, entry);
}

static void describe_push(struct log_row *row, const struct entry *entry)
{
    text_printf(&row->subject, "%s %s", entry_get(entry, "remote") ?: "?",
                entry_get(entry, "ref") ?: "");
    if (entry_get(entry, "old") && entry_get(entry, "new"))
        text_printf(&row->detail, "%.7s..%.7s", entry_get(entry, "old"), entry_get(entry, "new"));
    add_detail(row, "", entry_get(entry, "reason"));
}

static void describe_action(struct log_row *row, const struct entry *entry)
{
    text_add(&row->subject, entry_get(entry, "name") ?: entry_get(entry, "path") ?: "");
    add_detail(row, "", entry_get(entry, "action"));
    if (entry_get(entry, "host"))
        text_printf(&row->detail, " for %s", entry_get(entry, "host"));
    add_detail(row, "", entry_get(entry, "reason"));
    add_detail(row, "", entry_get(entry, "error"));
    row->style = string_equal(entry->event, "guard") ? STYLE_WARNING : STYLE_PLAIN;
}

static void describe_change(struct log_row *row, const struct entry *entry)
{
    text_add(&row->subject, entry_get(entry, "change") ?: "");
    row->style = STYLE_WARNING;
}

/* An unknown event, such as one from a later release, is shown field by field. */
static void describe_fields(struct log_row *row, const struct entry *entry)
{
    static const char *const shown[] = {"time", "run", "event", "verdict", "count"};

    for (size_t i = 0; i < entry->count; i++) {
        bool is_shown = false;

        for (size_t k = 0; k < ARRAY_LEN(shown); k++)
            is_shown |= string_equal(entry->fields[i].key, shown[k]);
        if (!is_shown)
            text_printf(&row->subject, "%s%s %s", row->subject.length > 0 ? ", " : "",
                        entry->fields[i].key, entry->fields[i].value);
    }
}

static void describe(struct log_row *row, const struct entry *entry)
{
    static const struct {
        const char *event;
        void (*describe)(struct log_row *row, const struct entry *entry);
    } events[] = {
        {"connect", describe_attempt}, {"close", describe_close},   {"dns", describe_attempt},
        {"request", describe_request}, {"secret", describe_action}, {"guard", describe_action},
        {"policy", describe_change},   {"start", describe_start},   {"exit", describe_exit},
        {"push", describe_push},
    };
    size_t i = 0;

    while (i < ARRAY_LEN(events) && strcmp(entry->event, events[i].event) != 0)
        i++;
    (i < ARRAY_LEN(events) ? events[i].describe : describe_fields)(row, entry);
    if (entry_times(entry) > 1) {
        add_detail(row, "", entry_get(entry, "count"));
        text_add(&row->detail, " times");
    }
}

static void add_cell(struct columns_cursor *line, size_t start, enum style style, const char *cell)
{
    static struct text safe;

    if (!cell || !*cell)
        return;
    text_clear(&safe);
    text_add_escaped(&safe, cell);
    /* A detail that is too long for its column follows the subject, or goes beneath it. */
    if (start == DETAIL_AT && line->width &&
        start + string_width(safe.data, safe.length) > line->width)
        start = WRAPPED_DETAIL_AT;
    columns_add_cell(line, start, style, safe.data);
}

static void end_line(struct columns_cursor *line)
{
    text_add(line->out, "\n");
    line->at = 0;
}

static void add_heading(struct columns_cursor *line)
{
    add_cell(line, 0, STYLE_HEADING, "TIME");
    add_cell(line, EVENT_AT, STYLE_HEADING, "EVENT");
    add_cell(line, SUBJECT_AT, STYLE_HEADING, "SUBJECT");
    add_cell(line, DETAIL_AT, STYLE_HEADING, "DETAIL");
    end_line(line);
}

/* The local time of day. The date gets a line of its own whenever it changes. */
static const char *time_of_day(struct columns_cursor *line, const char *stamp)
{
    static char second[sizeof("2000-01-01T00:00:00")];
    static struct time_text last;

    if (*second && strncmp(stamp, second, sizeof(second) - 1) == 0)
        return last.clock;
    uint64_t time = runs_parse_time(stamp);
    if (time == 0)
        return "?";
    string_copy(second, sizeof(second), stamp);
    struct time_text now = runs_format_time(time);
    if (!string_equal(now.date, last.date) || !string_equal(now.zone, last.zone)) {
        autofree char *date = xasprintf("%s %s", now.date, now.zone);

        add_cell(line, 0, STYLE_FAINT, date);
        end_line(line);
    }
    last = now;
    return last.clock;
}

void log_rows_add(struct text *out, const struct entry *entry, size_t width)
{
    static struct log_row row;
    static bool has_heading;
    struct columns_cursor line = {.out = out, .width = width};
    bool refusal = entry_is_refusal(entry);

    text_clear(&row.subject);
    text_clear(&row.detail);
    row.style = STYLE_PLAIN;
    describe(&row, entry);
    if (!has_heading)
        add_heading(&line);
    has_heading = true;

    add_cell(&line, 0, STYLE_FAINT, time_of_day(&line, entry_get(entry, "time") ?: ""));
    add_cell(&line, EVENT_AT, row.style, entry->event);
    add_cell(&line, VERDICT_AT, refusal ? STYLE_BAD : STYLE_GOOD,
             refusal ? "deny" : entry_get(entry, "verdict"));
    add_cell(&line, SUBJECT_AT, refusal ? STYLE_BAD : row.style, row.subject.data);
    add_cell(&line, DETAIL_AT, row.style == STYLE_FAINT ? STYLE_FAINT : STYLE_PLAIN,
             row.detail.data);
    end_line(&line);
}
