/* SPDX-License-Identifier: MIT */
#include "tools/log/tally.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = 5000,
    LONGEST = 300,
};

static void add_to(uint64_t *sum, uint64_t amount)
{
    *sum = amount > INT64_MAX - *sum ? INT64_MAX : *sum + amount;
}

static char *shortened(const char *string)
{
    size_t length = strnlen(string, LONGEST + 1);

    return length <= LONGEST ? xstrdup(string) : xasprintf("%.*s...", LONGEST, string);
}

/* NULL if the list is full. */
static struct tally_row *add_row(struct tally_list *list, const char *subject, const char *detail,
                                 uint64_t count)
{
    autofree char *first = shortened(subject ?: "?");
    autofree char *second = shortened(detail ?: "");
    autofree char *key = xasprintf("%zu %s%s", strlen(first), first, second);
    struct tally_row *row = table_get_string(&list->by_key, key);

    if (!row && list->rows.count < MOST_ROWS) {
        row = xcalloc(1, sizeof(*row));
        *row = (struct tally_row){.subject = take_memory(&first), .detail = take_memory(&second)};
        table_put_string(&list->by_key, key, row);
        vec_push(&list->rows, row);
    }
    add_to(row ? &row->count : &list->unlisted, count);
    return row;
}

static void add_traffic(struct tally *tally, const struct entry *entry)
{
    autotext struct text subject = {0};
    bool is_close = string_equal(entry->event, "close");
    const char *reason = entry_get(entry, "reason");

    if (entry_get(entry, "method"))
        text_printf(&subject, "%s ", entry_get(entry, "method"));
    entry_add_destination(entry, &subject);
    text_add(&subject, entry_get(entry, "path") ?: "");
    if (entry_has(entry, "verdict", "deny")) {
        autofree char *why = xasprintf("%s%s", reason ?: "refused",
                                       entry_has(entry, "muted", "true") ? ", and muted" : "");
        add_row(&tally->lists[TALLY_REFUSALS], subject.data, why, entry_times(entry));
        return;
    }
    if (entry_has(entry, "rule", "--audit") && !string_equal(entry->event, "dns"))
        add_row(&tally->lists[TALLY_UNENFORCED], subject.data, entry_get(entry, "suggest"), 1);
    if (!is_close && !string_equal(entry->event, "connect"))
        return;
    struct tally_row *row = add_row(&tally->lists[TALLY_DESTINATIONS], subject.data, NULL,
                                    is_close ? 0 : entry_times(entry));
    if (row) {
        add_to(&row->bytes_out, entry_number(entry, "bytes_out"));
        add_to(&row->bytes_in, entry_number(entry, "bytes_in"));
    }
}

static void add_pair(struct tally_list *list, const struct entry *entry, const char *subject,
                     const char *what, const char *joiner, const char *more)
{
    const char *extra = entry_get(entry, more);
    autofree char *detail =
        xasprintf("%s%s%s", entry_get(entry, what) ?: "?", extra ? joiner : "", extra ?: "");

    add_row(list, entry_get(entry, subject), detail, entry_times(entry));
}

static void add_exit(struct tally *tally, const struct entry *entry)
{
    autofree char *status = xasprintf("status %s", entry_get(entry, "status") ?: "?");

    if (entry_has(entry, "status", "0")) {
        tally->succeeded++;
        return;
    }
    tally->failed++;
    tally->never_started += entry_has(entry, "started", "false");
    add_row(&tally->lists[TALLY_FAILURES], status, entry_get(entry, "error"), 1);
}

void tally_add(struct tally *tally, const struct entry *entry)
{
    const char *event = entry->event;

    if (string_equal(event, "start")) {
        tally->started++;
        tally->audited += entry_has(entry, "audit", "true");
    } else if (string_equal(event, "exit")) {
        add_exit(tally, entry);
    } else if (string_equal(event, "secret")) {
        add_pair(&tally->lists[TALLY_SECRETS], entry, "name", "action", " at ", "host");
    } else if (string_equal(event, "guard")) {
        add_pair(&tally->lists[TALLY_FILES], entry, "path", "action", ": ", "reason");
    } else if (string_equal(event, "push") && entry_has(entry, "verdict", "allow")) {
        add_pair(&tally->lists[TALLY_PUSHES], entry, "ref", "remote", " at ", "host");
    } else if (entry_get(entry, "verdict") || string_equal(event, "close") ||
               string_equal(event, "audit")) {
        add_traffic(tally, entry);
    }
}

static int commonest_first(const void *a, const void *b)
{
    const struct tally_row *first = *(struct tally_row *const *)a;
    const struct tally_row *second = *(struct tally_row *const *)b;

    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return strcmp(first->subject, second->subject) ?: strcmp(first->detail, second->detail);
}

void tally_sort(struct tally *tally)
{
    for (struct tally_list *list = tally->lists; list < tally->lists + TALLY_KINDS; list++)
        if (list->rows.count > 1)
            qsort((void *)list->rows.items, list->rows.count, sizeof(void *), commonest_first);
}

uint64_t tally_unfinished(const struct tally *tally)
{
    uint64_t ended = tally->succeeded + tally->failed - tally->never_started;

    return tally->started > ended ? tally->started - ended : 0;
}

uint64_t tally_runs(const struct tally *tally)
{
    return tally->succeeded + tally->failed + tally_unfinished(tally);
}
