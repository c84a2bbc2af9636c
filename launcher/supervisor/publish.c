#include "supervisor/publish.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "box/box.h"
#include "supervisor/dial.h"
#include "supervisor/log.h"

enum {
    MAX_VISITS = 1024,
    BUFFER_SIZE = 65536,
    ROUNDS_PER_TURN = 16,
    REST_MS = 100,
    LINGER_MS = 2000,
};

struct door {
    struct watch watch;
    struct timer rest;
    const struct publication *publication;
};

/* One end of a visit, with the bytes that were read from it and that the other has yet to take. */
struct side {
    struct watch watch;
    struct visit *visit;
    char *waiting;
    size_t sent;
    size_t length;
    bool ended;
};

struct visit {
    struct side host;
    struct side box;
    struct dial dial;
};

static VEC(struct door *) doors;
static VEC(struct visit *) visits;
static bool has_ipv6;
static bool finishing;

static void end_visit(struct visit *visit, bool broken)
{
    struct side *sides[] = {&visit->host, &visit->box};
    struct linger reset = {.l_onoff = 1};

    dial_cancel(&visit->dial);
    for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
        if (broken && sides[i]->watch.fd >= 0)
            setsockopt(sides[i]->watch.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
        loop_close(&sides[i]->watch);
        free(sides[i]->waiting);
    }
    for (size_t i = 0; i < visits.count; i++)
        if (visits.items[i] == visit)
            visits.items[i] = visits.items[--visits.count];
    free(visit);
}

static void deliver(struct side *from, const struct side *to)
{
    ssize_t count =
        send(to->watch.fd, from->waiting + from->sent, from->length - from->sent, MSG_NOSIGNAL);

    if (count < 0 && errno == EAGAIN)
        return;
    from->sent += count < 0 ? 0 : (size_t)count;
    if (count < 0 || from->sent == from->length)
        release_memory(&from->waiting);
    /* A peer that no longer listens may still have an answer to be read. */
    from->ended |= count < 0;
}

/* False if `from` was reset. */
static bool pump(struct side *from, const struct side *to)
{
    if (from->waiting)
        deliver(from, to);
    for (int round = 0; round < ROUNDS_PER_TURN && !from->waiting && !from->ended; round++) {
        autofree char *buffer = xrealloc(NULL, BUFFER_SIZE, 1);
        ssize_t count = recv(from->watch.fd, buffer, BUFFER_SIZE, 0);

        if (count < 0)
            return errno == EAGAIN;
        if (count == 0) {
            from->ended = true;
            shutdown(to->watch.fd, SHUT_WR);
            break;
        }
        from->waiting = take_memory(&buffer);
        from->sent = 0;
        from->length = (size_t)count;
        deliver(from, to);
    }
    return true;
}

static bool await(struct side *side, const struct side *other)
{
    return loop_watch(&side->watch, (side->waiting || side->ended ? 0 : EPOLLIN) |
                                        (other->waiting ? EPOLLOUT : 0));
}

static void relay(struct visit *visit)
{
    struct side *host = &visit->host;
    struct side *box = &visit->box;

    if (!pump(box, host) || !pump(host, box) || !await(host, box) || !await(box, host))
        end_visit(visit, true);
    else if (box->ended && (host->ended || finishing))
        end_visit(visit, false);
}

static void on_side(struct watch *watch, uint32_t events)
{
    (void)events;
    relay(CONTAINER_OF(watch, struct side, watch)->visit);
}

static void on_dialled(struct dial *dial, int fd, int cause)
{
    struct visit *visit = CONTAINER_OF(dial, struct visit, dial);

    (void)cause;
    visit->box.watch.fd = fd;
    if (fd < 0)
        end_visit(visit, true);
    else
        relay(visit);
}

static bool log_visit(const struct publication *publication)
{
    struct text line = log_begin("inbound");

    log_number(&line, "host_port", publication->host_port);
    log_number(&line, "port", publication->port);
    return log_end(&line);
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
    visit->host = (struct side){.watch = {.fd = take_fd(&fd), .ready = on_side}, .visit = visit};
    visit->box = (struct side){.watch = {.fd = -1, .ready = on_side}, .visit = visit};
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
    vec_push(&doors, door);
    return loop_watch(&door->watch, EPOLLIN);
}

void publish_open(const struct policy *policy, bool box_ipv6)
{
    has_ipv6 = box_ipv6;
    vec_each (publication, &policy->published)
        if (!open_door(publication, AF_INET) || !open_door(publication, AF_INET6))
            die("--publish: cannot take port %u of the host's loopback: %s\n"
                "  fix: choose a free port from 1024 up, as in --publish HOSTPORT:%u",
                publication->host_port, strerror(errno), publication->port);
}

static void on_linger_over(struct timer *timer)
{
    (void)timer;
    while (visits.count > 0)
        end_visit(visits.items[0], true);
}

void publish_finish(void)
{
    static struct timer linger = {.fire = on_linger_over};

    finishing = true;
    vec_each (door, &doors) {
        loop_cancel(&(*door)->rest);
        loop_close(&(*door)->watch);
    }
    for (size_t i = visits.count; i-- > 0;)
        if (visits.items[i]->box.watch.fd >= 0)
            relay(visits.items[i]);
    loop_after(&linger, LINGER_MS);
    while (visits.count > 0)
        loop_turn();
    loop_cancel(&linger);
}
