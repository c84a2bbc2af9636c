/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/publish.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/relay/relay.h"
#include "policy/decide.h"
#include "policy/machine.h"
#include "policy/values.h"
#include "supervisor/box/box.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/drain.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"

enum {
    MAX_INBOUND = 1024,
    RETRY_MS = 100,
    DRAIN_MS = 20,
    NEARBY_PORTS = 100,
    UNPRIVILEGED_OFFSET = 8000, /* 80 becomes 8080 */
};

struct acceptor {
    struct watch watch;
    struct timer retry;
    struct publication publication;
};

/* To the relay, the box is the client: it is the side that may die with bytes still to deliver. */
struct inbound {
    struct relay relay;
    struct receipt receipt;
    struct tier_call call;
    struct timer timer;
    struct publication publication;
    uint64_t sent;
};

static struct policy *policy;
static VEC(struct acceptor *) acceptors;
static VEC(struct inbound *) connections;
static bool finishing;

static char *describe(const struct inbound *inbound)
{
    return xasprintf("the published port %u", inbound->publication.host_port);
}

/* While the box lives, a client that stops reading loses nothing that it wanted. */
static void end_inbound(struct inbound *inbound, bool reset, const char *cause)
{
    bool lost = finishing && relay_would_lose(&inbound->relay);

    if (lost) {
        autofree char *port = describe(inbound);
        autofree char *subject = xasprintf("a client of %s", port);
        event_loss(subject, relay_sent(&inbound->relay), cause);
    }
    receipt_cancel(&inbound->receipt);
    tier_call_cancel(&inbound->call);
    loop_cancel(&inbound->timer);
    /* Init, or a child of ours, may still hold a copy of the socket. */
    loop_watch(&inbound->relay.client.watch, 0);
    relay_close(&inbound->relay, reset || lost);
    for (size_t i = 0; i < connections.count; i++)
        if (connections.items[i] == inbound)
            connections.items[i] = connections.items[--connections.count];
    free(inbound);
}

static void follow_relay(struct inbound *inbound, enum relay_state state)
{
    if (finishing) {
        uint64_t sent = relay_sent(&inbound->relay);

        if (sent != inbound->sent)
            drain_progress();
        inbound->sent = sent;
    }
    if (state == RELAY_ENDED || state == RELAY_BROKEN)
        end_inbound(inbound, state == RELAY_BROKEN, "the client did not take it all");
    else if (state == RELAY_DRAINING || finishing)
        loop_after(&inbound->timer, DRAIN_MS);
}

static void on_box(struct watch *watch, uint32_t events)
{
    struct inbound *inbound = CONTAINER_OF(watch, struct inbound, relay.client.watch);

    endpoint_note(&inbound->relay.client, events);
    follow_relay(inbound, relay_run(&inbound->relay));
}

static void on_host(struct watch *watch, uint32_t events)
{
    struct inbound *inbound = CONTAINER_OF(watch, struct inbound, relay.server.watch);

    endpoint_note(&inbound->relay.server, events);
    follow_relay(inbound, relay_run(&inbound->relay));
}

static void on_timer(struct timer *timer)
{
    struct inbound *inbound = CONTAINER_OF(timer, struct inbound, timer);

    follow_relay(inbound, relay_nudge(&inbound->relay));
}

static void on_connected(struct tier_call *call, const struct error *failure)
{
    struct inbound *inbound = CONTAINER_OF(call, struct inbound, call);
    struct relay *relay = &inbound->relay;

    if (!failure && endpoint_open(&relay->client, call->result) &&
        endpoint_open(&relay->server, relay->server.watch.fd))
        return;
    int cause = failure ? call->cause : errno;
    if (dial_is_shortage(cause)) {
        autofree char *subject = describe(inbound);
        event_dropped(subject, strerror(cause));
    }
    end_inbound(inbound, true, strerror(cause));
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct inbound *inbound = CONTAINER_OF(receipt, struct inbound, receipt);

    if (written)
        box_tier()->connect_in(inbound->publication.port, &inbound->call);
    else
        end_inbound(inbound, false, "the log cannot be written");
}

static void on_retry(struct timer *timer)
{
    loop_watch(&CONTAINER_OF(timer, struct acceptor, retry)->watch, EPOLLIN);
}

static void on_accept(struct watch *watch, uint32_t events)
{
    struct acceptor *acceptor = CONTAINER_OF(watch, struct acceptor, watch);
    bool full = connections.count == MAX_INBOUND;
    autoclose int fd = full ? -1 : accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)events;
    if (fd < 0 && (full || (errno != EAGAIN && errno != ECONNABORTED))) {
        loop_watch(watch, 0);
        loop_after(&acceptor->retry, RETRY_MS);
    }
    if (fd < 0)
        return;
    struct inbound *inbound = xcalloc(1, sizeof(*inbound));
    relay_init(&inbound->relay);
    inbound->relay.client.watch.ready = on_box;
    inbound->relay.server.watch = (struct watch){.fd = take_fd(&fd), .ready = on_host};
    inbound->timer.fire = on_timer;
    inbound->publication = acceptor->publication;
    inbound->call.done = on_connected;
    inbound->receipt.done = on_logged;
    vec_push(&connections, inbound);

    struct event event = {.kind = EVENT_INBOUND};
    field_number(&event.fields, "host_port", acceptor->publication.host_port);
    field_number(&event.fields, "port", acceptor->publication.port);
    log_commit(&event, &inbound->receipt);
}

static bool open_acceptor(const struct publication *publication, int family)
{
    union socket_address local;
    socklen_t length = address_to_socket(dial_loopback(family), publication->host_port, &local);
    autoclose int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        bind(fd, &local.any, length) < 0 || listen(fd, SOMAXCONN) < 0)
        return family == AF_INET6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL);

    struct acceptor *acceptor = xcalloc(1, sizeof(*acceptor));
    *acceptor = (struct acceptor){
        {.fd = take_fd(&fd), .ready = on_accept}, {.fire = on_retry}, *publication};
    vec_push(&acceptors, acceptor);
    return loop_watch(&acceptor->watch, EPOLLIN);
}

static void close_acceptors(uint16_t host_port)
{
    for (size_t i = acceptors.count; i-- > 0;) {
        struct acceptor *acceptor = acceptors.items[i];

        if (acceptor->publication.host_port != host_port)
            continue;
        acceptors.items[i] = acceptors.items[--acceptors.count];
        loop_cancel(&acceptor->retry);
        loop_close(&acceptor->watch);
        free(acceptor);
    }
}

/* The port must not be one that this run has taken already. */
static bool take_port(const struct publication *publication)
{
    if (open_acceptor(publication, AF_INET) && open_acceptor(publication, AF_INET6))
        return true;
    int cause = errno;
    close_acceptors(publication->host_port);
    errno = cause;
    return false;
}

static struct publication *find(uint16_t host_port)
{
    vec_each (publication, &policy->published)
        if (publication->host_port == host_port)
            return publication;
    return NULL;
}

static bool take_port_from(struct publication *publication, unsigned first)
{
    struct publication next = *publication;

    first = first < FIRST_SHARED_PORT ? first + UNPRIVILEGED_OFFSET : first;
    for (unsigned port = first; port < first + NEARBY_PORTS && port <= UINT16_MAX; port++) {
        next.host_port = (uint16_t)port;
        if (!find(next.host_port) && take_port(&next)) {
            *publication = next;
            return true;
        }
    }
    errno = EADDRINUSE;
    return false;
}

static bool explain_failure(const struct publication *publication, const char *way,
                            struct error *error)
{
    return error_set_with_fix(error,
                              error_of("cannot take port %u of the host's loopback: %s",
                                       publication->host_port, strerror(errno)),
                              "choose a free port from 1024 up, as in %s HOSTPORT:%u", way,
                              publication->port);
}

static void log_change(const char *key, const struct publication *publication)
{
    autofree char *change = xasprintf("%s = %u:%u", key, publication->host_port, publication->port);

    event_emit(&(struct event){.kind = EVENT_POLICY, .subject = change});
}

void publish_open(struct policy *run_policy)
{
    struct error error;

    policy = run_policy;
    vec_each (publication, &policy->published) {
        uint16_t wanted = publication->host_port;

        if (take_port(publication))
            continue;
        if (errno != EADDRINUSE || string_equal(publication->origin, ORIGIN_COMMAND_LINE) ||
            !take_port_from(publication, wanted + 1U)) {
            explain_failure(publication, "--publish", &error);
            die_because(&error, "--publish");
        }
        report("port %u of the host is in use, so this box's port %u is at localhost:%u (%s)",
               wanted, publication->port, publication->host_port, publication->origin);
        log_change("publish", publication);
    }
}

static bool may_add(const struct publication *wanted, struct error *error)
{
    if (!policy || finishing)
        return error_set(error, "the box is not running");
    if (!machine_permits(policy, "publish", error))
        return false;
    if (policy->published.count >= MAX_PUBLISHED)
        return error_set(error, "%d ports may be published at most", MAX_PUBLISHED);
    return !listeners_hold_loopback(wanted->port) ||
           error_set_with_fix(
               error,
               error_of("port %u of the box serves its connections to the outside", wanted->port),
               "move the box's server to another port");
}

static void record(struct publication added)
{
    added.origin = added.origin ?: "agentjail publish";
    vec_push(&policy->published, added);
    log_change("publish", &added);
}

bool publish_add(struct publication wanted, struct error *error)
{
    if (!may_add(&wanted, error))
        return false;
    const struct publication *known = find(wanted.host_port);
    if (known)
        return known->port == wanted.port ||
               error_set_with_fix(error,
                                  error_of("port %u of the host already leads to the box's port %u",
                                           known->host_port, known->port),
                                  "choose another, as in agentjail publish HOSTPORT:%u",
                                  wanted.port);
    if (!take_port(&wanted))
        return explain_failure(&wanted, "agentjail publish", error);
    record(wanted);
    return true;
}

bool publish_add_nearby(struct publication *wanted, struct error *error)
{
    if (!may_add(wanted, error))
        return false;
    if (!take_port_from(wanted, wanted->host_port))
        return explain_failure(wanted, "agentjail publish", error);
    record(*wanted);
    return true;
}

bool publish_has(uint16_t host_port)
{
    return policy && find(host_port);
}

bool publish_reaches(uint16_t port)
{
    vec_each (acceptor, &acceptors)
        if ((*acceptor)->publication.port == port)
            return true;
    return false;
}

void publish_withdraw(uint16_t host_port)
{
    struct publication *known = policy ? find(host_port) : NULL;

    if (!known)
        return;
    close_acceptors(host_port);
    log_change("unpublish", known);
    *known = policy->published.items[--policy->published.count];
}

void publish_drain(void)
{
    finishing = true;
    vec_each (acceptor, &acceptors) {
        loop_cancel(&(*acceptor)->retry);
        loop_close(&(*acceptor)->watch);
    }
    for (size_t i = connections.count; i-- > 0;) {
        struct inbound *inbound = connections.items[i];

        relay_client_died(&inbound->relay);
        if (inbound->relay.client.watch.fd >= 0)
            follow_relay(inbound, relay_run(&inbound->relay));
    }
}

bool publish_any_open(void)
{
    return connections.count > 0;
}

void publish_cut_all(void)
{
    while (connections.count > 0)
        end_inbound(connections.items[0], true, "the run ended first");
}
