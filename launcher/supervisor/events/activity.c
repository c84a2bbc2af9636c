/* SPDX-License-Identifier: MIT */
#include "supervisor/events/activity.h"

#include <stdlib.h>

#include "base/table.h"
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

static void (*tell)(const struct text *line, bool optional);
static struct table by_host;
static VEC(struct totals *) hosts;
static struct text events[KEPT_EVENTS];
static size_t event_count;

void activity_listen(void (*listener)(const struct text *line, bool optional))
{
    tell = listener;
}

bool activity_send(const struct text *line)
{
    if (tell)
        tell(line, false);
    return tell != NULL;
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

bool activity_reached(const char *host)
{
    const struct totals *totals = table_get_string(&by_host, host);

    return totals && totals->allowed > 0;
}

static void add_totals(struct text *out, const struct totals *totals)
{
    text_add(out, "{\"event\":\"totals\"");
    field_string(out, "host", totals->host);
    field_number(out, "allowed", totals->allowed);
    field_number(out, "refused", totals->refused);
    field_number(out, "open", totals->open);
    field_number(out, "bytes_out", totals->bytes_out);
    field_number(out, "bytes_in", totals->bytes_in);
    text_add(out, "}\n");
}

static void announce(const char *name, const char *subject, const char *detail)
{
    struct text *line = &events[event_count++ % KEPT_EVENTS];

    text_free(line);
    *line = log_begin(name);
    field_string(line, "subject", subject);
    field_string(line, "detail", detail);
    text_add(line, "}\n");
    if (tell)
        tell(line, true);
}

static struct totals *totals_for(const struct event *event)
{
    if (event->subject) {
        autofree char *subject = event_subject(event);
        return totals_of(subject);
    }
    return totals_of(event->host ?: address_format(*event->address).text);
}

static void count(const struct event *event)
{
    struct totals *totals = totals_for(event);
    autofree char *subject = NULL;
    autofree char *reason = NULL;
    autotext struct text line = {0};

    if (event->refused) {
        totals->refused++;
        announce("refused", subject = event_subject(event), reason = event_excerpt(event->reason));
    } else if (event->kind == EVENT_CONNECT) {
        totals->allowed++;
        totals->open++;
        announce("allowed", subject = event_subject(event), "");
    } else {
        totals->open--;
        totals->bytes_out += event->bytes_out;
        totals->bytes_in += event->bytes_in;
        if (event->reason)
            announce("failed", subject = event_subject(event), event->reason);
    }
    if (tell) {
        add_totals(&line, totals);
        tell(&line, true);
    }
}

void activity_take(const struct event *event)
{
    if (event->unknown > 0)
        return;
    if (event->kind == EVENT_POLICY)
        announce("policy", event->subject, "");
    else if (event->refused || event->kind == EVENT_CONNECT || event->kind == EVENT_CLOSE)
        count(event);
}

void activity_replay(struct text *out)
{
    vec_each (totals, &hosts)
        add_totals(out, *totals);
    for (size_t i = 0; i < KEPT_EVENTS; i++)
        text_add(out, text_string(&events[(event_count + i) % KEPT_EVENTS]));
}
