#include "supervisor/egress/publish.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/relay/relay.h"
#include "supervisor/box/box.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/drain.h"
#include "supervisor/events/log.h"
#include "supervisor/events/summary.h"

enum {
    MAX_VISITS = 1024,
    REST_MS = 100,
    DRAIN_MS = 20,
};

struct door {
    struct watch watch;
    struct timer rest;
    const struct publication *publication;
};

/* To the relay, the box is the client: it is the side that may die with bytes still to deliver. */
struct visit {
    struct relay relay;
    struct dial dial;
    struct timer timer;
    const struct publication *publication;
    uint64_t sent;
};

static VEC(struct door *) box_fds;
static VEC(struct visit *) visits;
static bool has_ipv6;
static bool finishing;

static char *describe(const struct visit *visit)
{
    return xasprintf("the published port %u", visit->publication->host_port);
}

/* While the box lives, a client that stops reading has merely changed its mind. */
static void end_visit(struct visit *visit, bool reset, const char *cause)
{
    bool lost = finishing && relay_would_lose(&visit->relay);

    if (lost) {
        autofree char *port = describe(visit);
        autofree char *subject = xasprintf("a client of %s", port);
        summary_add_loss(subject, relay_sent(&visit->relay), cause);
    }
    dial_cancel(&visit->dial);
    loop_cancel(&visit->timer);
    /* Init, or a child of ours, may still hold a copy of the socket. */
    loop_watch(&visit->relay.client.watch, 0);
    relay_close(&visit->relay, reset || lost);
    for (size_t i = 0; i < visits.count; i++)
        if (visits.items[i] == visit)
            visits.items[i] = visits.items[--visits.count];
    free(visit);
}

static void follow_relay(struct visit *visit, enum relay_state state)
{
    if (finishing) {
        uint64_t sent = relay_sent(&visit->relay);

        if (sent != visit->sent)
            drain_progress();
        visit->sent = sent;
    }
    if (state == RELAY_ENDED || state == RELAY_BROKEN)
        end_visit(visit, state == RELAY_BROKEN, "the client did not take it all");
    else if (state == RELAY_DRAINING || finishing)
        loop_after(&visit->timer, DRAIN_MS);
}

static void on_box(struct watch *watch, uint32_t events)
{
    struct visit *visit = CONTAINER_OF(watch, struct visit, relay.client.watch);

    endpoint_note(&visit->relay.client, events);
    follow_relay(visit, relay_run(&visit->relay));
}

static void on_host(struct watch *watch, uint32_t events)
{
    struct visit *visit = CONTAINER_OF(watch, struct visit, relay.server.watch);

    endpoint_note(&visit->relay.server, events);
    follow_relay(visit, relay_run(&visit->relay));
}

static void on_timer(struct timer *timer)
{
    struct visit *visit = CONTAINER_OF(timer, struct visit, timer);

    follow_relay(visit, relay_nudge(&visit->relay));
}

static void on_dialled(struct dial *dial, int fd, int cause)
{
    struct visit *visit = CONTAINER_OF(dial, struct visit, dial);
    struct relay *relay = &visit->relay;

    if (fd >= 0 && endpoint_open(&relay->client, fd) &&
        endpoint_open(&relay->server, relay->server.watch.fd))
        return;
    cause = fd < 0 ? cause : errno;
    if (dial_is_shortage(cause)) {
        autofree char *subject = describe(visit);
        summary_add_dropped(subject, strerror(cause));
    }
    end_visit(visit, true, strerror(cause));
}

static bool log_visit(const struct publication *publication)
{
    struct text line = log_begin("inbound");

    log_number(&line, "host_port", publication->host_port);
    log_number(&line, "port", publication->port);
    return log_commit(&line);
}

static void on_rested(struct timer *timer)
{
    loop_watch(&CONTAINER_OF(timer, struct door, rest)->watch, EPOLLIN);
}

static void on_knock(struct watch *watch, uint32_t events)
{
    struct door *door = CONTAINER_OF(watch, struct door, watch);
    const struct address loopbacks[] = {dial_loopback(AF_INET), dial_loopback(AF_INET6)};
    bool full = visits.count == MAX_VISITS;
    autoclose int fd = full ? -1 : accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)events;
    if (fd < 0 && (full || (errno != EAGAIN && errno != ECONNABORTED))) {
        loop_watch(watch, 0);
        loop_after(&door->rest, REST_MS);
    }
    if (fd < 0 || !log_visit(door->publication))
        return;
    struct visit *visit = xcalloc(1, sizeof(*visit));
    relay_init(&visit->relay);
    visit->relay.client.watch.ready = on_box;
    visit->relay.server.watch = (struct watch){.fd = take_fd(&fd), .ready = on_host};
    visit->timer.fire = on_timer;
    visit->publication = door->publication;
    visit->dial = (struct dial){.done = on_dialled, .make_socket = box_socket};
    vec_push(&visits, visit);
    dial_start(&visit->dial, loopbacks, has_ipv6 ? 2 : 1, door->publication->port);
}

static bool open_door(const struct publication *publication, int family)
{
    union socket_address local;
    socklen_t length = address_to_socket(dial_loopback(family), publication->host_port, &local);
    autoclose int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        bind(fd, &local.any, length) < 0 || listen(fd, SOMAXCONN) < 0)
        return family == AF_INET6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL);

    struct door *door = xcalloc(1, sizeof(*door));
    *door =
        (struct door){{.fd = take_fd(&fd), .ready = on_knock}, {.fire = on_rested}, publication};
    vec_push(&box_fds, door);
    return loop_watch(&door->watch, EPOLLIN);
}

void publish_open(const struct policy *policy, bool box_ipv6)
{
    has_ipv6 = box_ipv6;
    vec_each (publication, &policy->published)
        if (!open_door(publication, AF_INET) || !open_door(publication, AF_INET6))
            die_with_fix(error_of("--publish: cannot take port %u of the host's loopback: %s",
                                  publication->host_port, strerror(errno)),
                         "choose a free port from 1024 up, as in --publish HOSTPORT:%u",
                         publication->port);
}

void publish_drain(void)
{
    finishing = true;
    vec_each (door, &box_fds) {
        loop_cancel(&(*door)->rest);
        loop_close(&(*door)->watch);
    }
    for (size_t i = visits.count; i-- > 0;) {
        struct visit *visit = visits.items[i];

        relay_client_died(&visit->relay);
        if (visit->relay.client.watch.fd >= 0)
            follow_relay(visit, relay_run(&visit->relay));
    }
}

bool publish_any_open(void)
{
    return visits.count > 0;
}

void publish_cut_all(void)
{
    while (visits.count > 0)
        end_visit(visits.items[0], true, "the run ended first");
}
