/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/egress.h"

#include "proto/gateway_link.h"
#include "supervisor/box/run_dir.h"
#include "supervisor/egress/drain.h"
#include "supervisor/egress/hookmaps.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/egress/live_rules.h"
#include "supervisor/egress/lookups.h"
#include "supervisor/egress/outbound.h"
#include "supervisor/egress/outbound_route.h"
#include "supervisor/egress/proxy_link.h"
#include "supervisor/egress/publish.h"
#include "supervisor/egress/records.h"
#include "supervisor/egress/standby.h"
#include "supervisor/egress/syn_filters.h"
#include "supervisor/events/log.h"
#include "supervisor/inspect/inspect.h"

enum {
    READY_MS = 30000,
};

static struct policy *policy;
static struct gateway_link gateway;
static bool spawned;
static bool ready;
static bool finishing;

static bool serve(const struct gateway_message *message)
{
    if (!ready)
        return ready = message->type == GATEWAY_READY;
    switch (message->type) {
    case GATEWAY_LOOKUP:
        lookups_answer(message);
        return true;
    case GATEWAY_PROBE:
        return outbound_probe(message);
    case GATEWAY_UNUSED:
        outbound_unused(message);
        return true;
    case GATEWAY_CLASSIFY:
        return outbound_classify(message);
    case GATEWAY_DIAL:
        return outbound_dial(message);
    case GATEWAY_REFUSED:
        return outbound_refused(message);
    case GATEWAY_CLOSED:
        return outbound_closed(message);
    case GATEWAY_HOST_FOUND:
        return outbound_host_found(message);
    case GATEWAY_LOST:
        outbound_lost(message);
        return true;
    case GATEWAY_PROGRESS:
        drain_progress();
        return true;
    default:
        return false;
    }
}

static void on_message(struct gateway_link *link, const struct gateway_message *message, int fd)
{
    (void)link;
    log_gather(message->type == GATEWAY_DIAL || message->type == GATEWAY_CLOSED);
    bool valid = fd < 0 && serve(message);
    log_gather(false);
    if (!valid)
        die("the gateway broke its protocol with a message of type %u, so the box was ended",
            message->type);
}

static void on_end(struct gateway_link *link)
{
    (void)link;
    if (!finishing || !ready)
        die(ready ? "the gateway has failed, so the box was ended" : "the gateway did not start");
    outbound_drop_spares();
}

static void on_overdue(struct timer *timer)
{
    (void)timer;
    if (!ready)
        on_end(&gateway);
}

static void send_socket(enum gateway_socket kind, int fd)
{
    gateway_link_send(&gateway, &(struct gateway_message){.type = GATEWAY_SOCKET, .detail = kind},
                      fd);
}

static void spawn_gateway(void)
{
    static struct timer deadline = {.fire = on_overdue};

    spawned = true;
    gateway_link_open(&gateway, box_spawn_gateway());
    standby_hand_over(send_socket);
    msgq_flush(&gateway.queue);
    loop_after(&deadline, READY_MS);
}

static void add_socket(enum gateway_socket kind, int fd)
{
    syn_filters_add(kind, fd);
    if (!spawned && standby_keep(kind, fd, spawn_gateway))
        return;
    if (!spawned)
        spawn_gateway();
    send_socket(kind, fd);
    if (msgq_backlog(&gateway.queue) >= MSGQ_CONGESTED)
        msgq_flush(&gateway.queue);
}

static void add_listener(int fd)
{
    add_socket(GATEWAY_SOCKET_LISTENER, fd);
}

void egress_open(struct policy *run_policy, const struct network *network)
{
    struct error error;

    policy = run_policy;
    gateway = (struct gateway_link){.received = on_message, .ended = on_end};
    outbound_init(policy, &gateway);
    lookups_init(policy, &gateway, network->ipv6);
    /* It counts among the box's tasks, so the limit would otherwise vary by one. */
    if (policy->limits[LIMIT_PIDS].amount)
        spawn_gateway();
    for (int kind = 0; kind < NETWORK_SOCKET_KINDS; kind++)
        if (network->sockets[kind] >= 0)
            add_socket(kind, network->sockets[kind]);
    listeners_init(network->ipv6, add_listener);
    if (!outbound_route_prepare(policy, &error))
        die_error(&error);
    listeners_open(policy);
    msgq_flush(&gateway.queue);
    publish_open(policy);
}

void egress_start(struct hook *hook, const struct box_fds *box_fds)
{
    hookmaps_start(policy, hook);
    run_dir_start(policy, box_fds->run_dir);
    for (egress_flush(); (spawned && !ready) || msgq_backlog(&gateway.queue) > 0; egress_flush())
        loop_turn();
    live_rules_start(policy);
}

void egress_flush(void)
{
    run_dir_flush();
    msgq_flush(&gateway.queue);
}

static bool is_delivering(void)
{
    msgq_flush(&gateway.queue);
    return msgq_is_open(&gateway.queue) || inspect_requests_any_open() || proxy_link_any_open() ||
           publish_any_open();
}

static void give_up(void)
{
    outbound_give_up();
    gateway_link_send(&gateway, &(struct gateway_message){.type = GATEWAY_GIVE_UP}, -1);
    inspect_requests_cut_all();
    proxy_link_cut_all();
    publish_cut_all();
    drain_wait_briefly(is_delivering);
    msgq_close(&gateway.queue);
}

void egress_finish(void)
{
    finishing = true;
    live_rules_finish();
    hookmaps_finish();
    outbound_release_held();
    records_finish();
    if (standby_has_traffic())
        spawn_gateway();
    gateway_link_send(&gateway, &(struct gateway_message){.type = GATEWAY_FINISH}, -1);
    inspect_drain();
    proxy_link_drain();
    publish_drain();
    if (!drain_wait(is_delivering, policy->quiet))
        give_up();
    inspect_finish();
    proxy_link_finish();
    outbound_finish();
}
