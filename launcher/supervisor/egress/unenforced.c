/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/unenforced.h"

#include <stdlib.h>

#include "supervisor/egress/listening.h"
#include "supervisor/events/log.h"

enum {
    SHOWN_ROWS = 40,
};

static strings rows;
static bool has_more;

void unenforced_mark_with(struct event *event, const char *option, const char *fix)
{
    static char *kept;

    free(kept);
    event->rule = &decide_audit_rule;
    event->option = option;
    event->fix = kept = fix ? xstrdup(fix) : NULL;
    if (!fix || event->muted || event->kind == EVENT_DNS)
        return;
    autotext struct text row = {0};
    text_printf(&row, "--%s ", option);
    text_add_shell(&row, fix);
    autofree char *safe = event_excerpt(row.data);
    if (strings_contain(&rows, safe))
        return;
    has_more = rows.count == SHOWN_ROWS;
    if (!has_more)
        vec_push(&rows, take_memory(&safe));
}

void unenforced_mark(const struct policy *policy, struct destination to, struct event *event)
{
    if (!policy->audit)
        return;
    struct verdict strict = decide_enforced(policy, to);
    bool is_private =
        to.name && event->address && address_classify(*event->address) == ADDRESS_PRIVATE;

    if (strict.allowed && (!is_private || strict.private_too))
        return;
    autofree char *fix = decide_rule_for(to);
    event->muted = strict.muted && !strict.allowed;
    unenforced_mark_with(event, is_private ? "allow-private" : "allow", fix);
}

void unenforced_note_bytes(const struct policy *policy, struct destination to)
{
    struct verdict strict = decide_enforced(policy, to);
    enum gateway_check check = strict.allowed ? strict.check : decide_usual_check(to);

    if (check == GATEWAY_CHECK_NONE)
        return;
    autofree char *subject = decide_subject(to);
    autofree char *fix = xasprintf("tcp://%s", subject);
    autofree char *line = xasprintf("allow = %s", fix);
    struct text entry = log_begin("audit");

    unenforced_mark_with(&(struct event){.kind = EVENT_CONNECT}, "allow", fix);
    field_string(&entry, "host", to.name);
    field_number(&entry, "port", to.port);
    field_string(&entry, "reason",
                 check == GATEWAY_CHECK_TLS ? "not TLS for that name" : "not HTTP for that name");
    field_string(&entry, "rule", decide_audit_rule.text);
    field_string(&entry, "suggest", line);
    log_end(&entry);
}

void unenforced_add_host_ports(const struct policy *policy, ports *set)
{
    struct destination to = {.address = address_from_v4("\x7f\0\0\1")};

    vec_each (range, listening_host_ports()) {
        for (unsigned port = range->first; port <= range->last; port++) {
            to.port = (uint16_t)port;
            if (decide_destination(policy, to).allowed)
                ports_add(set, (struct port_range){to.port, to.port});
        }
    }
    vec_each (publication, &policy->published)
        ports_remove(set, (struct port_range){publication->port, publication->port});
}

void unenforced_report(const char *run)
{
    if (rows.count == 0)
        return;
    vec_push(&rows, xasprintf("%sas a policy: agentjail log %s --suggest",
                              has_more ? "and more; " : "", run));
    report_rows(error_of("--audit let through what these would have to allow"), &rows);
}
