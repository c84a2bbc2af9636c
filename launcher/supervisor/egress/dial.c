/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "base/memory.h"

enum {
    HEAD_START_MS = 250,
    TIMEOUT_MS = 30000,
};

void dial_cancel(struct dial *dial)
{
    loop_cancel(&dial->timer);
    for (size_t i = 0; i < dial->started; i++)
        loop_close(&dial->attempts[i].watch);
    dial->count = dial->started = dial->pending = 0;
    dial->paused = false;
}

static void end(struct dial *dial, int fd, int cause)
{
    dial_cancel(dial);
    dial->done(dial, fd, cause);
}

/* A missing route for one family tells the user less than any error of the other family. */
static void note_failure(struct dial *dial, int cause)
{
    if (!dial->cause || (cause != ENETUNREACH && cause != EAFNOSUPPORT && cause != EADDRNOTAVAIL))
        dial->cause = cause;
}

/* A server on this machine has answered by the time that connect() returns. */
static bool is_settled(int fd, uint32_t *events)
{
    struct pollfd wait = {fd, POLLOUT, 0};

    poll(&wait, 1, 0);
    *events = (uint32_t)wait.revents; /* epoll gives them the same values */
    return *events != 0;
}

static bool begin(struct dial *dial, struct dial_attempt *attempt, uint32_t *events)
{
    union socket_address peer;
    socklen_t length = address_to_socket(attempt->address, dial->port, &peer);
    int on = 1;
    int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    attempt->watch.fd = fd;
    if (fd >= 0 && dial->sends_first)
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &on, sizeof(on));
    if (fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
        (connect(fd, &peer.any, length) == 0 || errno == EINPROGRESS) &&
        (is_settled(fd, events) || loop_watch(&attempt->watch, EPOLLOUT)))
        return true;
    note_failure(dial, errno);
    release_fd(&attempt->watch.fd);
    return false;
}

static void try_next(struct dial *dial)
{
    if (dial->paused)
        return;
    if (dial->started < dial->count) {
        loop_cancel(&dial->timer);
        dial->paused = true;
        dial->reached = dial->attempts[dial->started].address;
        (dial->before_try ?: dial_proceed)(dial);
    } else if (dial->pending > 0) {
        loop_after(&dial->timer, TIMEOUT_MS);
    } else {
        end(dial, -1, dial->cause);
    }
}

void dial_proceed(struct dial *dial)
{
    struct dial_attempt *attempt = &dial->attempts[dial->started++];
    uint32_t events = 0;

    dial->paused = false;
    if (!begin(dial, attempt, &events)) {
        try_next(dial);
        return;
    }
    dial->pending++;
    if (events)
        attempt->watch.ready(&attempt->watch, events);
    else
        loop_after(&dial->timer, dial->started < dial->count ? HEAD_START_MS : TIMEOUT_MS);
}

static void on_timer(struct timer *timer)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);

    if (dial->started < dial->count)
        try_next(dial);
    else
        end(dial, -1, ETIMEDOUT);
}

static void on_outcome(struct watch *watch, uint32_t events)
{
    struct dial_attempt *attempt = CONTAINER_OF(watch, struct dial_attempt, watch);
    struct dial *dial = attempt->dial;
    int cause = ECONNRESET;

    if (!(events & (EPOLLERR | EPOLLHUP))) {
        loop_watch(watch, 0);
        dial->reached = attempt->address;
        end(dial, take_fd(&watch->fd), 0);
        return;
    }
    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)});
    note_failure(dial, cause ? cause : ECONNRESET);
    loop_close(watch);
    dial->pending--;
    try_next(dial);
}

void dial_start(struct dial *dial, const struct address *addresses, size_t count, uint16_t port)
{
    size_t next[2] = {0, 0}; /* by family: where to look for its next address */
    bool v4 = count > 0 && address_is_v4(addresses[0]);

    dial->port = port;
    dial->timer.fire = on_timer;
    dial->cause = count ? 0 : EDESTADDRREQ;
    for (; dial->count < count && dial->count < DIAL_MAX_ADDRESSES; v4 = !v4) {
        while (next[v4] < count && address_is_v4(addresses[next[v4]]) != v4)
            next[v4]++;
        if (next[v4] < count)
            dial->attempts[dial->count++] =
                (struct dial_attempt){{.fd = -1, .ready = on_outcome}, dial, addresses[next[v4]++]};
    }
    try_next(dial);
}

struct address dial_loopback(int family)
{
    return family == AF_INET ? address_from_v4("\x7f\0\0\1") : (struct address){{[15] = 1}};
}

bool dial_is_shortage(int cause)
{
    return cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS ||
           cause == ENOSPC || cause == EAGAIN;
}
