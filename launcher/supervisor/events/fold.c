#include "supervisor/events/fold.h"

#include "base/loop.h"
#include "base/table.h"
#include "supervisor/events/log.h"
#include "supervisor/events/summary.h"

enum {
    TICK_MS = 1000,
    STALE_MS = 60000,
};

/* Like refusals. Their count is written when it has doubled, or has waited for STALE_MS. */
struct fold {
    const char *event;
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
    struct text line = log_begin(fold->event);

    text_add(&line, fold->fields);
    log_number(&line, "count", fold->held);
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

void refusals_flush(void)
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

static const char *event_of(const struct refusal *refusal)
{
    return refusal->lookup ? "dns" : "connect";
}

/* All but the pid, which does not make two refusals unlike. */
static char *fields_of(const struct refusal *refusal)
{
    struct text fields = {0};

    log_string(&fields, "verdict", "deny");
    log_string(&fields, "host", refusal->host);
    if (!refusal->lookup) {
        log_string(&fields, "address",
                   refusal->address ? address_format(*refusal->address).text : NULL);
        log_number(&fields, "port", refusal->port);
        log_string(&fields, "protocol", refusal->udp ? "udp" : "tcp");
        log_string(&fields, "layer", refusal->comm ? "bpf" : "gateway");
    }
    log_string(&fields, "reason", refusal->reason);
    if (refusal->rule)
        log_string(&fields, "rule", refusal->rule->text);
    if (refusal->via)
        log_string(&fields, "via", refusal->via);
    /* A false name is no ground for a looser policy. */
    if (refusal->fix && !refusal->via) {
        autofree char *line = xasprintf("%s = %s", refusal->option, refusal->fix);
        log_string(&fields, "suggest", line);
    }
    if (refusal->muted)
        log_flag(&fields, "muted", true);
    if (refusal->comm)
        log_string(&fields, "comm", refusal->comm);
    return text_take(&fields);
}

static void write_single(const struct refusal *refusal, const char *fields)
{
    struct text line = log_begin(event_of(refusal));

    text_add(&line, fields);
    if (refusal->comm)
        log_number(&line, "pid", (uint64_t)refusal->pid);
    log_end(&line);
}

static struct folds *folds_of(const struct refusal *refusal)
{
    return refusal->lookup ? &lookups : &connections;
}

static struct fold *add_fold(const struct refusal *refusal, const char *fields)
{
    struct fold *fold = xcalloc(1, sizeof(*fold));

    *fold = (struct fold){.event = event_of(refusal), .fields = xstrdup(fields)};
    table_put_string(&folds_of(refusal)->by_fields, fields, fold);
    vec_push(&all, fold);
    return fold;
}

static void hold_nameless(const struct refusal *like, uint64_t count)
{
    struct refusal nameless = {.lookup = like->lookup,
                               .udp = like->udp,
                               .muted = like->muted,
                               .comm = like->comm ? "" : NULL,
                               .reason = "too many to list"};
    autofree char *fields = fields_of(&nameless);
    struct fold *fold = table_get_string(&folds_of(like)->by_fields, fields);

    hold(fold ? fold : add_fold(&nameless, fields), count);
}

static void log_refusal(const struct refusal *refusal)
{
    autofree char *fields = fields_of(refusal);
    struct folds *folds = folds_of(refusal);
    struct fold *fold = table_get_string(&folds->by_fields, fields);
    uint64_t now = loop_now();

    if (!fold && folds->by_fields.count < REFUSALS_DISTINCT)
        fold = add_fold(refusal, fields);
    if (fold && fold->written < REFUSALS_SINGLY) {
        write_single(refusal, fields);
        fold->written++;
        fold->written_at = now;
    } else if (fold) {
        hold(fold, 1);
    } else if (now - folds->sampled_at >= TICK_MS) {
        /* So that one flood does not blind the log for the rest of the run. */
        folds->sampled_at = now;
        write_single(refusal, fields);
    } else {
        hold_nameless(refusal, 1);
    }
}

static char *subject_of(const struct refusal *refusal)
{
    const char *suffix = refusal->udp ? "/udp" : "";

    if (refusal->lookup)
        return xstrdup(refusal->host);
    if (refusal->host || !refusal->address)
        return xasprintf("%s:%u%s", refusal->host ? refusal->host : "?", refusal->port, suffix);
    bool v4 = address_is_v4(*refusal->address);
    return xasprintf("%s%s%s:%u%s", v4 ? "" : "[", address_format(*refusal->address).text,
                     v4 ? "" : "]", refusal->port, suffix);
}

void refusals_add(const struct refusal *refusal)
{
    autofree char *subject = subject_of(refusal);
    struct address_text address = {""};

    if (refusal->address)
        address = address_format(*refusal->address);
    log_refusal(refusal);
    summary_add(&(struct summary_item){.subject = subject,
                                       .host = refusal->host ? refusal->host : address.text,
                                       .reason = refusal->reason,
                                       .rule = refusal->rule,
                                       .option = refusal->option,
                                       .fix = refusal->fix,
                                       .muted = refusal->muted});
}

void refusals_add_lost(uint64_t count)
{
    if (count == 0)
        return;
    hold_nameless(&(struct refusal){.comm = ""}, count);
    summary_add_unlisted(count);
}
