/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/refuse.h"

#include <string.h>

#include "base/loop.h"
#include "policy/machine.h"
#include "policy/suggest.h"
#include "supervisor/egress/listening.h"
#include "supervisor/events/emit.h"

enum {
    FIRST_TRIES = 16,
    SECOND_TRY_MS = 2000,
};

/*
 * A client that is refused at connect() goes on to the host's address of the other family. Notes a
 * refusal, and says whether it is such a second try, which needs no event of its own.
 */
static bool is_second_try(struct destination to)
{
    static struct first_try {
        char host[HOSTNAME_SIZE];
        uint16_t port;
        bool v4;
        uint64_t expires;
    } tries[FIRST_TRIES];
    static size_t oldest;
    const char *host = decide_host(to);
    bool v4 = address_is_v4(to.address);
    uint64_t now = loop_now();

    if (!host)
        return false;
    for (struct first_try *first = tries; first < tries + FIRST_TRIES; first++) {
        if (first->expires > now && first->port == to.port && first->v4 != v4 &&
            string_equal(first->host, host)) {
            first->expires = 0;
            return true;
        }
    }
    struct first_try *first = &tries[oldest++ % FIRST_TRIES];
    *first = (struct first_try){.port = to.port, .v4 = v4, .expires = now + SECOND_TRY_MS};
    string_copy(first->host, sizeof(first->host), host);
    return false;
}

static void emit(const struct destination *to, struct event event)
{
    if (!event.host)
        event.host = decide_host(*to);
    if (!to->name)
        event.address = &to->address;
    event.kind = event.kind == EVENT_DNS ? EVENT_DNS : EVENT_CONNECT;
    event.port = to->port;
    event.refused = true;
    event.option = event.option ?: "allow";
    event_emit(&event);
}

static bool has_host_server(const struct policy *policy, uint16_t port)
{
    vec_each (publication, &policy->published)
        if (publication->host_port == port)
            return false;
    return listening_on_host(port);
}

bool refuse_destination(const struct policy *policy, struct destination to, struct event known)
{
    static const char *const reasons[] = {
        [OUTCOME_ALLOWED] = "not yet allowed at the time",
        [OUTCOME_ASK] = "not on the allowlist",
        [OUTCOME_DENIED] = "denied by a rule",
        [OUTCOME_OFFLINE] = "the run is --offline",
        [OUTCOME_LINK_LOCAL] = "a link-local or metadata address",
        [OUTCOME_UNLISTED] = "not on the allowlist",
    };

    if (known.kind != EVENT_DNS && !known.udp && !known.comm && !known.reason && is_second_try(to))
        return false;
    struct verdict verdict = decide_destination(policy, to);
    bool fixable =
        !known.udp && !verdict.rule && !policy->offline && !machine_lock_on(policy, "allow");
    struct suggestion suggestion = fixable ? suggest_for(policy, to) : (struct suggestion){0};
    autofree char *fix = suggestion.rule;

    known.rule = verdict.allowed ? NULL : verdict.rule;
    known.muted = verdict.muted ||
                  (decide_is_loopback(to) && !verdict.rule && !has_host_server(policy, to.port));
    known.reason = known.reason ?: suggestion.obstacle;
    known.option = suggestion.option;
    if (!known.reason && !known.udp && known.rule && known.rule == policy->beyond_ceiling)
        known.reason = "the machine's policy forbids it";
    if (!known.reason && !known.udp && verdict.rule == &decide_audit_rule)
        known.reason = "its server started after the box did";
    if (!known.reason)
        known.reason =
            known.udp ? "UDP never leaves the box" : reasons[decide_outcome(policy, to, &verdict)];
    known.fix = fix;
    emit(&to, known);
    return string_equal(fix, "@npm");
}

/* A client that tries ::1 first finds it closed, also if its server in the box is at 127.0.0.1. */
void refuse_closed_port(const struct policy *policy, struct destination to)
{
    if (has_host_server(policy, to.port) && !listening_in_box(to.port))
        refuse_destination(policy, to, (struct event){.unseen_by_box = true});
}

static char *dialled_host(struct destination to)
{
    char *subject = decide_subject(to);

    *strrchr(subject, ':') = '\0';
    return subject;
}

void refuse_bytes(const struct policy *policy, struct destination to, enum gateway_refusal why,
                  const char *claimed)
{
    static const char *const reasons[GATEWAY_REFUSAL_END] = {
        [GATEWAY_REFUSED_NOT_TLS] = "not TLS",
        [GATEWAY_REFUSED_WRONG_SNI] = "SNI is not the name dialled",
        [GATEWAY_REFUSED_NOT_HTTP] = "not plain, well-formed HTTP",
        [GATEWAY_REFUSED_WRONG_HOST] = "Host is not the name dialled",
        [GATEWAY_REFUSED_TOO_MANY] = "too many open connections",
    };
    struct verdict verdict = decide_destination(policy, to);
    autofree char *subject = decide_subject(to);
    autofree char *via = *claimed ? dialled_host(to) : NULL;
    bool fixable = why != GATEWAY_REFUSED_TOO_MANY && !verdict.per_request &&
                   ruleset_decide(&policy->ceiling, to).check == GATEWAY_CHECK_NONE &&
                   !(*claimed && decide_claim(policy, to, claimed, 0));
    autofree char *fix = fixable ? xasprintf("tcp://%s", subject) : NULL;

    if (why == GATEWAY_REFUSED_TOO_MANY)
        event_dropped(subject, reasons[why]);
    emit(&to, (struct event){.host = via ? claimed : NULL,
                             .via = via,
                             .muted = verdict.muted,
                             .reason = reasons[why],
                             .fix = fix});
}

void refuse_claim(struct destination to, const char *claimed, const struct rule *denial)
{
    autofree char *via = *claimed ? dialled_host(to) : NULL;
    const char *unreadable = "its host is unreadable, and may be a denied one";

    emit(&to, (struct event){.host = via ? claimed : NULL,
                             .via = via,
                             .reason = via ? "denied by a rule" : unreadable,
                             .rule = denial});
}

void refuse_resolved(struct destination to, struct address address,
                     const struct objection *objection, bool muted)
{
    if (is_second_try(to))
        return;
    autofree char *fix = objection->only_private ? decide_rule_for(to) : NULL;

    emit(&to, (struct event){.address = &address,
                             .muted = muted,
                             .reason = objection->reason,
                             .rule = objection->rule,
                             .option = "allow-private",
                             .fix = fix});
}
