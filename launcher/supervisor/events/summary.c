#include "supervisor/events/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "supervisor/events/activity.h"

enum {
    MAX_ROWS = 1024,
    SHOWN_ROWS = 40,
    LATEST_ROWS = 40,
    MAX_TROUBLES = 8,
    MAX_CELL = 600,
    WIDEST_COLUMN = 44, /* a longer cell pushes only its own row out of line */
};

enum column {
    SUBJECT,
    TIMES,
    REASON,
    ADVICE,
    COLUMNS,
};

struct row {
    char *subject;
    char *reason;
    char *advice;
    uint64_t count;
};

typedef VEC(struct row *) rows;

static rows listed;
static struct table listed_by_key;
static uint64_t unlisted;
static rows latest;
static strings troubles;
static uint64_t unlisted_troubles;
static uint64_t additions;
static uint64_t novelties;

static char *cell(const char *string)
{
    autofree char *cut = xstrndup(string, strnlen(string, MAX_CELL));

    return string_escaped(cut);
}

static char *advice_for(const struct summary_item *item)
{
    autotext struct text advice = {0};

    if (item->fix) {
        text_printf(&advice, "--%s ", item->option);
        text_add_shell(&advice, item->fix);
    } else if (item->rule) {
        text_printf(&advice, "deny = %s", item->rule->text);
        if (item->rule->origin)
            text_printf(&advice, " (%s)", item->rule->origin);
    }
    return cell(text_string(&advice));
}

static struct row *new_row(const struct summary_item *item)
{
    struct row *row = xcalloc(1, sizeof(*row));

    *row = (struct row){cell(item->subject), cell(item->reason), advice_for(item), 1};
    return row;
}

static void free_row(struct row *row)
{
    free(row->subject);
    free(row->reason);
    free(row->advice);
    free(row);
}

static struct row *take_latest(size_t index)
{
    struct row *row = latest.items[index];

    for (latest.count--; index < latest.count; index++)
        latest.items[index] = latest.items[index + 1];
    return row;
}

static void add_latest(struct row *row)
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
    additions++;
    novelties += row->count == 1;
}

void summary_add(const struct summary_item *item)
{
    struct row *fresh = new_row(item);
    autofree char *key = xasprintf("%s\n%s", fresh->subject, fresh->reason);
    struct row *row = table_get_string(&listed_by_key, key);

    activity_refused(item->host ? item->host : fresh->subject, fresh->subject, fresh->reason);
    add_latest(fresh);
    if (item->muted)
        return;
    if (row) {
        row->count++;
    } else if (listed.count < MAX_ROWS) {
        row = new_row(item);
        table_put_string(&listed_by_key, key, row);
        vec_push(&listed, row);
    } else {
        unlisted++;
    }
}

void summary_add_unlisted(uint64_t count)
{
    unlisted += count;
}

void summary_add_trouble(const char *message)
{
    if (strings_contain(&troubles, message))
        return;
    if (troubles.count == MAX_TROUBLES) {
        unlisted_troubles++;
        return;
    }
    vec_push(&troubles, xstrdup(message));
    additions++;
    novelties++;
}

void summary_add_dropped(const char *subject, const char *cause)
{
    autofree char *message = xasprintf("a connection to %s was dropped: %s; keep fewer open, or "
                                       "raise the hard limit on descriptors (ulimit -Hn)",
                                       subject, cause);

    summary_add_trouble(message);
}

void summary_add_loss(const char *subject, uint64_t sent, const char *cause)
{
    autofree char *message =
        xasprintf("data was lost: what the box sent to %s was cut off after %" PRIu64 " bytes: %s",
                  subject, sent, cause);

    summary_add_trouble(message);
}

bool summary_any(void)
{
    return listed.count > 0 || unlisted > 0;
}

struct cells {
    const char *text[COLUMNS];
    char times[32];
};

static void fill_cells(struct cells *cells, const struct row *row)
{
    snprintf(cells->times, sizeof(cells->times), "%" PRIu64 " times", row->count);
    cells->text[SUBJECT] = row->subject;
    cells->text[TIMES] = row->count == 1 ? "once" : cells->times;
    cells->text[REASON] = row->reason;
    cells->text[ADVICE] = row->advice;
}

static void add_table(strings *lines, struct row *const *items, size_t count)
{
    int widths[COLUMNS] = {0};
    struct cells cells;

    for (size_t i = 0; i < count; i++) {
        fill_cells(&cells, items[i]);
        for (size_t column = 0; column < COLUMNS; column++) {
            int width = (int)strlen(cells.text[column]);
            if (width > widths[column] && width <= WIDEST_COLUMN)
                widths[column] = width;
        }
    }
    for (size_t i = 0; i < count; i++) {
        fill_cells(&cells, items[i]);
        struct text line = {0};
        text_printf(&line, "%-*s  %-*s  ", widths[SUBJECT], cells.text[SUBJECT], widths[TIMES],
                    cells.text[TIMES]);
        if (*cells.text[ADVICE])
            text_printf(&line, "%-*s    %s", widths[REASON], cells.text[REASON],
                        cells.text[ADVICE]);
        else
            text_add(&line, cells.text[REASON]);
        vec_push(lines, text_take(&line));
    }
}

void summary_report_refusals(const char *run)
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

void summary_report_troubles(void)
{
    vec_each (trouble, &troubles)
        report("%s", *trouble);
    if (unlisted_troubles > 0)
        report("%" PRIu64 " more connections failed or lost data; `agentjail log` shows them",
               unlisted_troubles);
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

uint64_t summary_additions(void)
{
    return additions;
}

uint64_t summary_novelties(void)
{
    return novelties;
}
