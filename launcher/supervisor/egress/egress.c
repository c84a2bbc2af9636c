#include "supervisor/egress/egress.h"

#include <sys/resource.h>

#include "proto/msgq.h"
#include "supervisor/egress/ask.h"
#include "supervisor/egress/live_rules.h"
#include "supervisor/control.h"
#include "supervisor/egress/drain.h"
#include "supervisor/egress/hookmaps.h"
#include "supervisor/inspect/inspect.h"
#include "supervisor/egress/decide.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/events/log.h"
#include "supervisor/egress/lookups.h"
#include "supervisor/egress/names.h"
#include "supervisor/box/run_dir.h"
#include "supervisor/egress/outbound.h"
#include "supervisor/egress/publish.h"
#include "supervisor/events/summary.h"
#include "supervisor/egress/upstream.h"

enum {
    READY_MS = 30000,
};

static struct policy *policy;
static struct link gateway;
static bool has_ipv6;
static bool ready;
static bool finishing;

static void answer_lookup(const struct wire_message *question)
{
    struct wire_message answer = {.type = WIRE_ANSWER, .id = question->id, .detail = has_ipv6};

    lookups_answer(policy, question, &answer);
    link_send(&gateway, &answer, -1);
}

static bool take_refusal(const struct wire_message *message)
{
    struct destination to = names_destination(message->address, message->port);

    if (message->detail >= WIRE_REFUSAL_END)
        return false;
    if (message->detail == WIRE_REFUSED_TCP || message->detail == WIRE_REFUSED_UDP)
        judge_refuse(policy, to, (struct refusal){.udp = message->detail == WIRE_REFUSED_UDP});
    else
        judge_refuse_bytes(policy, to, message->detail, message->name);
    if (message->detail == WIRE_REFUSED_TCP)
        ask_about_missed(to);
    return true;
}

static bool serve(const struct wire_message *message)
{
    if (!ready)
        return ready = message->type == WIRE_READY;
    switch (message->type) {
    case WIRE_LOOKUP:
        answer_lookup(message);
        return true;
    case WIRE_CLASSIFY:
        return outbound_classify(message);
    case WIRE_DIAL:
        return outbound_dial(message);
    case WIRE_REFUSED:
        return take_refusal(message);
    case WIRE_CLOSED:
        return outbound_closed(message);
    case WIRE_CLAIM:
        return outbound_claim(message);
    case WIRE_LOST:
        outbound_lost(message);
        return true;
    case WIRE_PROGRESS:
        drain_progress();
        return true;
    default:
        return false;
    }
}

static void on_message(struct link *link, const struct wire_message *message, int fd)
{
    (void)link;
    if (fd >= 0 || !serve(message))
        die("the gateway broke its protocol with a message of type %u, so the box was ended",
            message->type);
}

static void on_end(struct link *link)
{
    (void)link;
    if (!finishing)
        die(ready ? "the gateway has failed, so the box was ended" : "the gateway did not start");
}

static void send_socket(enum wire_socket kind, int fd)
{
    link_send(&gateway, &(struct wire_message){.type = WIRE_SOCKET, .detail = kind}, fd);
}

static void send_listener(int fd)
{
    send_socket(WIRE_SOCKET_LISTENER, fd);
    if (link_backlog(&gateway) >= 256)
        link_flush(&gateway);
}

/* The box is already made, so the command keeps the caller's limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* A bad proxy variable matters only to a run that can connect somewhere. */
static bool prepare_ways_out(struct error *error)
{
    bool leaves = policy->ask;

    vec_each (rule, &policy->rules.rules)
        leaves |= rule_allows(*rule) && (*rule)->target != RULE_LOCALHOST;
    return (!leaves || upstream_prepare(policy, error)) && listeners_open(policy, error);
}

static bool change_policy(const char *option, const char *rules, struct error *error)
{
    if (finishing)
        return error_set(error, "the run has ended");
    if (!change_apply(policy, option, rules, prepare_ways_out, error))
        return false;
    inspect_policy_changed();
    hookmaps_policy_changed(policy);
    link_send(&gateway, &(struct wire_message){.type = WIRE_FORGET}, -1);
    outbound_policy_changed();
    notes_policy_changed();
    egress_flush();
    return true;
}

void egress_open(struct policy *run_policy, const struct network *network)
{
    struct error error;

    policy = run_policy;
    has_ipv6 = network->ipv6;
    raise_descriptor_limit();
    gateway = (struct link){.received = on_message, .ended = on_end};
    link_open(&gateway, network->gateway);
    outbound_init(policy, &gateway);
    for (int kind = 0; kind < NETWORK_SOCKET_KINDS; kind++)
        if (network->sockets[kind] >= 0)
            send_socket(kind, network->sockets[kind]);
    listeners_init(has_ipv6, send_listener);
    if (!prepare_ways_out(&error))
        die("%s", error.text);
    link_flush(&gateway);
    publish_open(policy, has_ipv6);
    control_open(policy, change_policy);
}

static void on_overdue(struct timer *timer)
{
    (void)timer;
    link_close(&gateway);
    on_end(&gateway);
}

void egress_start(struct hook *hook, const struct box_doors *doors)
{
    struct timer deadline = {.fire = on_overdue};

    hookmaps_start(policy, hook);
    notes_start(policy, doors->notes);
    loop_after(&deadline, READY_MS);
    for (egress_flush(); !ready || link_backlog(&gateway) > 0; egress_flush())
        loop_turn();
    loop_cancel(&deadline);
}

void egress_flush(void)
{
    notes_flush();
    link_flush(&gateway);
}

static bool is_delivering(void)
{
    link_flush(&gateway);
    return link_is_open(&gateway) || inspect_requests_any_open() || publish_any_open();
}

static void give_up(void)
{
    outbound_give_up();
    link_send(&gateway, &(struct wire_message){.type = WIRE_GIVE_UP}, -1);
    inspect_requests_cut_all();
    publish_cut_all();
    drain_wait_briefly(is_delivering);
    link_close(&gateway);
}

void egress_finish(void)
{
    finishing = true;
    hookmaps_finish();
    outbound_release_held();
    link_send(&gateway, &(struct wire_message){.type = WIRE_FINISH}, -1);
    inspect_drain();
    publish_drain();
    if (!drain_wait(is_delivering, policy->quiet))
        give_up();
    inspect_finish();
    outbound_finish();
}

bool egress_summarize(void)
{
    autotext struct text table = {0};

    summary_report_troubles();
    if (summary_any() && !policy->quiet) {
        summary_describe(&table, log_run());
        report("%s", table.data);
    }
    return summary_any();
}
