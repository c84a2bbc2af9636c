#include "supervisor/egress/publish.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/relay/relay.h"
#include "supervisor/box/box.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/drain.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"

enum {
    MAX_INBOUND = 1024,
    RETRY_MS = 100,
    DRAIN_MS = 20,
};

struct acceptor {
    struct watch watch;
    struct timer retry;
    const struct publication *publication;
};

/* To the relay, the box is the client: it is the side that may die with bytes still to deliver. */
struct inbound {
    struct relay relay;
    struct receipt receipt;
    struct tier_call call;
    struct timer timer;
    const struct publication *publication;
    uint64_t sent;
};

static VEC(struct acceptor *) acceptors;
static VEC(struct inbound *) connections;
static bool finishing;

static char *describe(const struct inbound *inbound)
{
    return xasprintf("the published port %u", inbound->publication->host_port);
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
        box_tier()->connect_in(inbound->publication->port, &inbound->call);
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
    field_number(&event.fields, "host_port", acceptor->publication->host_port);
    field_number(&event.fields, "port", acceptor->publication->port);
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
        {.fd = take_fd(&fd), .ready = on_accept}, {.fire = on_retry}, publication};
    vec_push(&acceptors, acceptor);
    return loop_watch(&acceptor->watch, EPOLLIN);
}

void publish_open(const struct policy *policy)
{
    vec_each (publication, &policy->published)
        if (!open_acceptor(publication, AF_INET) || !open_acceptor(publication, AF_INET6))
            die_with_fix(error_of("--publish: cannot take port %u of the host's loopback: %s",
                                  publication->host_port, strerror(errno)),
                         "choose a free port from 1024 up, as in --publish HOSTPORT:%u",
                         publication->port);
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
