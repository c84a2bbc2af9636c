/* SPDX-License-Identifier: MIT */
#include "supervisor/events/fold.h"

#include "base/loop.h"
#include "base/table.h"
#include "supervisor/events/log.h"

enum {
    SINGLE_LINES = 5, /* so many equal refusals get a line each */
    MAX_FOLDS = 1024, /* for lookups, and as many for connections */
    TICK_MS = 1000,
    STALE_MS = 60000,
};

/* A series of equal refusals. Their count is written when it has doubled, or has waited for
 * STALE_MS. */
struct fold {
    enum event_kind kind;
    char *fields;
    uint64_t written;
    uint64_t held;
    uint64_t written_at;
};

struct folds {
    struct table by_fields;
    uint64_t sampled_at;
};

static VEC(struct fold *) all;
static struct folds lookups;
static struct folds connections;

static void write_held(struct fold *fold)
{
    struct text line = log_begin(event_name(fold->kind));

    text_add(&line, fold->fields);
    field_number(&line, "count", fold->held);
    log_end(&line);
    fold->written += fold->held;
    fold->held = 0;
    fold->written_at = loop_now();
}

static void on_tick(struct timer *timer)
{
    uint64_t now = loop_now();

    vec_each (item, &all) {
        struct fold *fold = *item;
        if (fold->held > 0 && (fold->held >= fold->written || now - fold->written_at >= STALE_MS))
            write_held(fold);
        if (fold->held > 0 && !timer->next)
            loop_after(timer, TICK_MS);
    }
}

void fold_flush(void)
{
    vec_each (fold, &all)
        if ((*fold)->held > 0)
            write_held(*fold);
}

static void hold(struct fold *fold, uint64_t count)
{
    static struct timer tick = {.fire = on_tick};

    fold->held += count;
    if (!tick.next)
        loop_after(&tick, TICK_MS);
}

static struct folds *folds_of(const struct event *refusal)
{
    return refusal->kind == EVENT_DNS ? &lookups : &connections;
}

/* Two refusals are equal if all but their pids are. NULL if a new fold has no room. */
static struct fold *fold_for(const struct event *refusal, size_t room)
{
    struct table *table = &folds_of(refusal)->by_fields;
    autotext struct text fields = {0};

    event_add_fields(refusal, &fields);
    struct fold *fold = table_get_string(table, fields.data);
    if (!fold && table->count < room) {
        fold = xcalloc(1, sizeof(*fold));
        *fold = (struct fold){.kind = refusal->kind, .fields = text_take(&fields)};
        table_put_string(table, fold->fields, fold);
        vec_push(&all, fold);
    }
    return fold;
}

static void hold_nameless(const struct event *refusal, uint64_t count)
{
    struct event nameless = {.kind = refusal->kind,
                             .refused = true,
                             .udp = refusal->udp,
                             .muted = refusal->muted,
                             .comm = refusal->comm ? "" : NULL,
                             .reason = "too many to list"};

    hold(fold_for(&nameless, SIZE_MAX), count);
}

void fold_take(const struct event *refusal)
{
    if (refusal->unknown > 0) {
        hold_nameless(refusal, refusal->unknown);
        return;
    }
    struct folds *folds = folds_of(refusal);
    struct fold *fold = fold_for(refusal, MAX_FOLDS);
    uint64_t now = loop_now();

    if (fold && fold->written < SINGLE_LINES) {
        log_add(refusal);
        fold->written++;
        fold->written_at = now;
    } else if (fold) {
        hold(fold, 1);
    } else if (now - folds->sampled_at >= TICK_MS) {
        /* One sample a second keeps a flood from blinding the log for the rest of the run. */
        folds->sampled_at = now;
        log_add(refusal);
    } else {
        hold_nameless(refusal, 1);
    }
}
