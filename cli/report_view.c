/* SPDX-License-Identifier: MIT */
#include "cli/report_view.h"

#include <inttypes.h>
#include <string.h>

#include "base/columns.h"
#include "tools/log/log_suggest.h"

enum {
    SHOWN_ROWS = 100, /* a job summary on GitHub may have 1 MiB */
    SHOWN_POLICY = 100 << 10,
    WIDEST_COLUMN = 50,
};

static const struct {
    const char *title;
    const char *key;
    const char *subject; /* these two are headings, and in lower case JSON's keys */
    const char *detail;
} sections[TALLY_KINDS] = {
    [TALLY_DESTINATIONS] = {"Destinations", "destinations", "Destination", "Traffic"},
    [TALLY_REFUSALS] = {"Refused", "refusals", "Destination", "Reason"},
    [TALLY_UNENFORCED] = {"Let through by --audit", "audited", "Destination", "Needs"},
    [TALLY_SECRETS] = {"Secrets", "secrets", "Name", "Action"},
    [TALLY_PUSHES] = {"Pushes", "pushes", "Ref", "Remote"},
    [TALLY_FILES] = {"Held and changed files", "files", "Path", "Action"},
    [TALLY_FAILURES] = {"Failures", "failures", "Exit", "Error"},
};

static void add_count(struct text *out, const char *before, uint64_t count, const char *after)
{
    if (count > 0)
        text_printf(out, "%s%" PRIu64 "%s", before, count, after);
}

static char *headline(const struct tally *tally)
{
    struct text line = {0};
    uint64_t runs = tally_runs(tally);

    text_printf(&line, "%" PRIu64 " run%s in %" PRIu64 " log%s: %" PRIu64 " succeeded", runs,
                runs == 1 ? "" : "s", tally->logs, tally->logs == 1 ? "" : "s", tally->succeeded);
    add_count(&line, ", ", tally->failed, " failed");
    add_count(&line, " (", tally->never_started, " in setup)");
    add_count(&line, ", ", tally_unfinished(tally), " unfinished");
    text_add(&line, ".");
    add_count(&line, " Not enforcing (--audit): ", tally->audited, ".");
    add_count(&line, " Damaged lines skipped: ", tally->skipped_lines, ".");
    add_count(&line, " Unreadable or empty logs skipped: ", tally->skipped_logs, ".");
    return text_take(&line);
}

static char *detail_of(size_t kind, const struct tally_row *row)
{
    if (kind != TALLY_DESTINATIONS)
        return xstrdup(row->detail);
    return xasprintf("%" PRIu64 " bytes out, %" PRIu64 " in", row->bytes_out, row->bytes_in);
}

/* What the first rows leave out, or NULL. */
static char *remainder_of(const struct tally_list *list)
{
    if (list->rows.count <= SHOWN_ROWS)
        return NULL;
    return xasprintf("and %s%zu more; --json lists %s", list->unlisted ? "over " : "",
                     list->rows.count - SHOWN_ROWS, list->unlisted ? "those" : "all");
}

void report_view_text(const struct tally *tally)
{
    autofree char *first = headline(tally);
    autotext struct text policy = {0};

    stdout_line("%s", first);
    for (size_t kind = 0; kind < TALLY_KINDS; kind++) {
        const struct tally_list *list = &tally->lists[kind];
        struct columns table = {.widest_cell = WIDEST_COLUMN};
        autofree char *more = remainder_of(list);

        if (list->rows.count == 0)
            continue;
        stdout_line("%s", "");
        columns_line(&table, STYLE_HEADING, "%s", sections[kind].title);
        for (size_t i = 0; i < list->rows.count && i < SHOWN_ROWS; i++) {
            const struct tally_row *row = list->rows.items[i];
            autofree char *count = xasprintf("  %" PRIu64, row->count);
            autofree char *detail = detail_of(kind, row);

            columns_row(&table, STYLE_PLAIN, count, row->subject, detail);
        }
        if (more)
            columns_line(&table, STYLE_FAINT, "  %s", more);
        columns_print(&table);
    }
    log_suggest_format(&policy, false);
    if (policy.length > 0) {
        stdout_line("%s", "");
        stdout_line("A policy that would cover these runs");
        stdout_write(&policy);
    }
}

/*
 * In a code span nothing is a link, a mention or HTML. Only a backtick could end the span, and a
 * bar the cell, so those two are spelt as escapes, like control characters.
 */
static void add_code(struct text *out, const char *string)
{
    autofree char *safe = string_escaped(string);

    text_add(out, *safe ? "`" : "");
    for (const char *at = safe; *at; at++) {
        if (strchr("`|<", *at) || (*at == '(' && at > safe && at[-1] == ']'))
            text_printf(out, "\\x%02x", *at);
        else
            text_add_bytes(out, at, 1);
    }
    text_add(out, *safe ? "`" : "");
}

static void add_markdown_table(struct text *out, size_t kind, const struct tally_list *list)
{
    autofree char *more = remainder_of(list);

    text_printf(out, "\n### %s\n\n| %s | Times | %s |\n|---|--:|---|\n", sections[kind].title,
                sections[kind].subject, sections[kind].detail);
    for (size_t i = 0; i < list->rows.count && i < SHOWN_ROWS; i++) {
        const struct tally_row *row = list->rows.items[i];
        autofree char *detail = detail_of(kind, row);

        text_add(out, "| ");
        add_code(out, row->subject);
        text_printf(out, " | %" PRIu64 " | ", row->count);
        (kind == TALLY_DESTINATIONS ? text_add : add_code)(out, detail);
        text_add(out, " |\n");
    }
    if (more)
        text_printf(out, "\n%s\n", more);
}

void report_view_markdown(const struct tally *tally)
{
    autofree char *first = headline(tally);
    autotext struct text out = {0};
    autotext struct text policy = {0};

    text_printf(&out, "## agentjail\n\n%s\n", first);
    for (size_t kind = 0; kind < TALLY_KINDS; kind++)
        if (tally->lists[kind].rows.count > 0)
            add_markdown_table(&out, kind, &tally->lists[kind]);
    log_suggest_format(&policy, false);
    /* Each line starts with "allow" or "#", so none can close the fence. */
    if (policy.length > SHOWN_POLICY)
        text_add(&out, "\nThe policy that would cover these runs is too long to show here.\n");
    else if (policy.length > 0)
        text_printf(&out, "\n### A policy that would cover these runs\n\n```\n%s```\n",
                    policy.data);
    stdout_write(&out);
}

static void add_json_list(struct text *out, size_t kind, const struct tally_list *list)
{
    autofree char *subject = xstrdup(sections[kind].subject);
    autofree char *detail = xstrdup(sections[kind].detail);

    string_lower(subject);
    string_lower(detail);
    text_printf(out, ",\"%s\":[", sections[kind].key);
    vec_each (item, &list->rows) {
        const struct tally_row *row = *item;

        text_printf(out, "%s{\"%s\":", item == list->rows.items ? "" : ",", subject);
        text_add_json(out, row->subject);
        text_printf(out, ",\"count\":%" PRIu64, row->count);
        if (kind == TALLY_DESTINATIONS) {
            text_printf(out, ",\"bytes_out\":%" PRIu64 ",\"bytes_in\":%" PRIu64, row->bytes_out,
                        row->bytes_in);
        } else {
            text_printf(out, ",\"%s\":", detail);
            text_add_json(out, *row->detail ? row->detail : NULL);
        }
        text_add(out, "}");
    }
    text_add(out, "]");
}

void report_view_json(const struct tally *tally)
{
    autotext struct text out = {0};
    autotext struct text policy = {0};
    uint64_t unlisted = 0;
    const char *comma = "";

    text_printf(&out,
                "{\"runs\":%" PRIu64 ",\"succeeded\":%" PRIu64 ",\"failed\":%" PRIu64
                ",\"failed_in_setup\":%" PRIu64 ",\"unfinished\":%" PRIu64
                ",\"audit_runs\":%" PRIu64 ",\"logs\":%" PRIu64 ",\"skipped_logs\":%" PRIu64
                ",\"skipped_lines\":%" PRIu64,
                tally_runs(tally), tally->succeeded, tally->failed, tally->never_started,
                tally_unfinished(tally), tally->audited, tally->logs, tally->skipped_logs,
                tally->skipped_lines);
    for (size_t kind = 0; kind < TALLY_KINDS; kind++) {
        add_json_list(&out, kind, &tally->lists[kind]);
        unlisted += tally->lists[kind].unlisted;
    }
    text_printf(&out, ",\"unlisted\":%" PRIu64 ",\"policy\":[", unlisted);
    log_suggest_format(&policy, false);
    for (char *rest = policy.data, *line; (line = strsep(&rest, "\n"));) {
        if (!*line || *line == '#')
            continue;
        text_add(&out, comma);
        text_add_json(&out, line);
        comma = ",";
    }
    text_add(&out, "]}\n");
    stdout_write(&out);
}
