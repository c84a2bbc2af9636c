/* SPDX-License-Identifier: MIT */
#include "supervisor/events/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/columns.h"
#include "base/table.h"

enum {
    MAX_ROWS = 1024,
    SHOWN_ROWS = 40,
    LATEST_ROWS = 40,
    MAX_TROUBLES = 8,
    WIDEST_COLUMN = 44, /* a longer cell pushes only its own row out of line */
};

struct summary_row {
    char *subject;
    char *reason;
    char *advice;
    uint64_t count;
};

typedef VEC(struct summary_row *) rows;

static rows listed;
static struct table listed_by_key;
static uint64_t unlisted;
static rows latest;
static strings troubles;
static uint64_t unlisted_troubles;
static bool last_was_new;
static bool surely_refused; /* a port of localhost may have been meant as the box's own */

static char *advice_for(const struct event *refusal)
{
    autotext struct text advice = {0};

    if (refusal->fix) {
        text_printf(&advice, "--%s ", refusal->option);
        text_add_shell(&advice, refusal->fix);
    } else if (refusal->rule) {
        text_printf(&advice, "deny = %s", refusal->rule->text);
        if (refusal->rule->origin)
            text_printf(&advice, " (%s)", refusal->rule->origin);
    }
    return event_excerpt(text_string(&advice));
}

static struct summary_row *new_row(const struct event *refusal)
{
    struct summary_row *row = xcalloc(1, sizeof(*row));

    *row = (struct summary_row){event_subject(refusal), event_excerpt(refusal->reason),
                                advice_for(refusal), 1};
    return row;
}

static void free_row(struct summary_row *row)
{
    free(row->subject);
    free(row->reason);
    free(row->advice);
    free(row);
}

static struct summary_row *take_latest(size_t index)
{
    struct summary_row *row = latest.items[index];

    for (latest.count--; index < latest.count; index++)
        latest.items[index] = latest.items[index + 1];
    return row;
}

static void add_latest(struct summary_row *row)
{
    for (size_t i = latest.count; i-- > 0;) {
        if (string_equal(latest.items[i]->subject, row->subject) &&
            string_equal(latest.items[i]->reason, row->reason)) {
            row->count += latest.items[i]->count;
            free_row(take_latest(i));
            break;
        }
    }
    if (latest.count == LATEST_ROWS)
        free_row(take_latest(0));
    vec_push(&latest, row);
    last_was_new = row->count == 1;
}

static void add_refusal(const struct event *refusal)
{
    struct summary_row *fresh = new_row(refusal);
    autofree char *key = xasprintf("%s\n%s", fresh->subject, fresh->reason);
    struct summary_row *row = table_get_string(&listed_by_key, key);

    if (refusal->unseen_by_box)
        free_row(fresh);
    else
        add_latest(fresh);
    if (refusal->muted)
        return;
    surely_refused |= refusal->rule || refusal->kind != EVENT_CONNECT ||
                      !string_equal(refusal->host, "localhost");
    if (row) {
        row->count++;
    } else if (listed.count < MAX_ROWS) {
        row = new_row(refusal);
        table_put_string(&listed_by_key, key, row);
        vec_push(&listed, row);
    } else {
        unlisted++;
    }
}

static void add_trouble(const char *message)
{
    if (strings_contain(&troubles, message))
        return;
    if (troubles.count == MAX_TROUBLES) {
        unlisted_troubles++;
        return;
    }
    vec_push(&troubles, xstrdup(message));
    last_was_new = true;
}

void summary_take(const struct event *event)
{
    last_was_new = false;
    if (event->kind == EVENT_TROUBLE)
        add_trouble(event->subject);
    else if (event->unknown > 0)
        unlisted += event->unknown;
    else if (event->refused)
        add_refusal(event);
}

static void add_table(strings *lines, struct summary_row *const *items, size_t count)
{
    struct columns table = {.widest_cell = WIDEST_COLUMN};

    for (size_t i = 0; i < count; i++) {
        const struct summary_row *row = items[i];
        autofree char *times = xasprintf("%" PRIu64 " times", row->count);
        autofree char *advice = *row->advice ? xasprintf("  %s", row->advice) : NULL;

        columns_row(&table, STYLE_PLAIN, row->subject, row->count == 1 ? "once" : times,
                    row->reason, advice);
    }
    columns_to_lines(&table, lines);
}

static void report_refusals(const char *run)
{
    size_t shown = listed.count < SHOWN_ROWS ? listed.count : SHOWN_ROWS;
    uint64_t rest = unlisted;
    strings lines = {0};

    add_table(&lines, listed.items, shown);
    for (size_t i = shown; i < listed.count; i++)
        rest += listed.items[i]->count;
    if (rest > 0)
        vec_push(&lines, xasprintf("and %" PRIu64 " more refusal%s: agentjail log %s --denied",
                                   rest, rest == 1 ? "" : "s", run));
    report_rows(error_of("refused %s%zu destination%s", unlisted ? "at least " : "", listed.count,
                         listed.count == 1 ? "" : "s"),
                &lines);
    strings_free(&lines);
}

bool summary_report(const char *run, bool quiet)
{
    bool any = listed.count > 0 || unlisted > 0;

    vec_each (trouble, &troubles)
        report("%s", *trouble);
    if (unlisted_troubles > 0)
        report("%" PRIu64 " more connections failed or lost data; `agentjail log` shows them",
               unlisted_troubles);
    if (any && !quiet)
        report_refusals(run);
    return surely_refused || unlisted > 0;
}

void summary_describe_latest(struct text *out)
{
    strings lines = {0};

    add_table(&lines, latest.items, latest.count);
    vec_each (line, &lines)
        text_printf(out, "%s\n", *line);
    strings_free(&lines);
    vec_each (trouble, &troubles) {
        text_add(out, "not a refusal: ");
        text_add_escaped(out, *trouble);
        text_add(out, "\n");
    }
}

bool summary_last_was_new(void)
{
    return last_was_new;
}
