#include "supervisor/events/activity.h"

#include <stdlib.h>

#include "policy/decide.h"
#include "supervisor/events/log.h"

enum {
    MAX_HOSTS = 512,
    KEPT_EVENTS = 32,
};

struct totals {
    char *host;
    uint64_t allowed;
    uint64_t refused;
    uint64_t open;
    uint64_t bytes_out;
    uint64_t bytes_in;
};

static void (*tell)(const struct text *line);
static struct table by_host;
static VEC(struct totals *) hosts;
static struct text events[KEPT_EVENTS];
static size_t event_count;

void activity_listen(void (*listener)(const struct text *line))
{
    tell = listener;
}

static struct totals *totals_of(const char *host)
{
    if (hosts.count >= MAX_HOSTS && !table_get_string(&by_host, host))
        host = "(others)";
    struct totals *totals = table_get_string(&by_host, host);
    if (!totals) {
        totals = xcalloc(1, sizeof(*totals));
        totals->host = xstrdup(host);
        table_put_string(&by_host, host, totals);
        vec_push(&hosts, totals);
    }
    return totals;
}

static struct totals *totals_for(struct destination to)
{
    return totals_of(decide_host(to) ? decide_host(to) : address_format(to.address).text);
}

static void add_totals(struct text *out, const struct totals *totals)
{
    text_add(out, "{\"event\":\"totals\"");
    log_string(out, "host", totals->host);
    log_number(out, "allowed", totals->allowed);
    log_number(out, "refused", totals->refused);
    log_number(out, "open", totals->open);
    log_number(out, "bytes_out", totals->bytes_out);
    log_number(out, "bytes_in", totals->bytes_in);
    text_add(out, "}\n");
}

static void announce_totals(const struct totals *totals)
{
    autotext struct text line = {0};

    if (!tell)
        return;
    add_totals(&line, totals);
    tell(&line);
}

static void announce(const char *event, const char *subject, const char *detail)
{
    struct text *line = &events[event_count++ % KEPT_EVENTS];

    text_free(line);
    *line = log_begin(event);
    log_string(line, "subject", subject);
    log_string(line, "detail", detail);
    text_add(line, "}\n");
    if (tell)
        tell(line);
}

void activity_connected(struct destination to)
{
    struct totals *totals = totals_for(to);
    autofree char *subject = decide_subject(to);

    totals->allowed++;
    totals->open++;
    announce("allowed", subject, "");
    announce_totals(totals);
}

void activity_closed(struct destination to, uint64_t out, uint64_t in, const char *error)
{
    struct totals *totals = totals_for(to);

    totals->open--;
    totals->bytes_out += out;
    totals->bytes_in += in;
    if (error) {
        autofree char *subject = decide_subject(to);
        announce("failed", subject, error);
    }
    announce_totals(totals);
}

void activity_refused(const char *host, const char *subject, const char *reason)
{
    struct totals *totals = totals_of(host);

    totals->refused++;
    announce("refused", subject, reason);
    announce_totals(totals);
}

void activity_changed(const char *change)
{
    announce("policy", change, "");
}

void activity_replay(struct text *out)
{
    vec_each (totals, &hosts)
        add_totals(out, *totals);
    for (size_t i = 0; i < KEPT_EVENTS; i++)
        text_add(out, text_string(&events[(event_count + i) % KEPT_EVENTS]));
}
