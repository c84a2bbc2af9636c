/* SPDX-License-Identifier: MIT */
#include "base/relay/endpoint.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void fail(struct endpoint *endpoint)
{
    endpoint->broken = endpoint->reset = endpoint->hung_up = endpoint->readable = true;
}

bool endpoint_open(struct endpoint *endpoint, int fd)
{
    endpoint->watch.fd = fd;
    endpoint->writable = true;
    return loop_watch(&endpoint->watch, EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLET);
}

void endpoint_note(struct endpoint *endpoint, uint32_t events)
{
    endpoint->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    endpoint->readable |= (events & ~(uint32_t)EPOLLOUT) != 0;
    endpoint->writable |= (events & (EPOLLOUT | EPOLLHUP)) != 0;
    endpoint->urgent |= (events & EPOLLPRI) != 0;
    endpoint->broken |= (events & EPOLLERR) != 0;
}

void endpoint_yield(struct endpoint *endpoint)
{
    /* Any change makes epoll look at the socket afresh, and this bit only repeats EPOLLIN. */
    if (!loop_watch(&endpoint->watch, endpoint->watch.events ^ EPOLLRDNORM))
        fail(endpoint);
}

void endpoint_read_failed(struct endpoint *endpoint)
{
    if (errno == EAGAIN)
        endpoint->readable = false;
    else
        fail(endpoint);
}

ssize_t endpoint_receive(struct endpoint *endpoint, void *bytes, size_t size, int flags)
{
    ssize_t count = recv(endpoint->watch.fd, bytes, size, flags);

    if (count < 0) {
        endpoint_read_failed(endpoint);
        return endpoint->readable ? 0 : -1;
    }
    /* A short read has emptied the queue, which saves the call that would say so. */
    if ((size_t)count < size && !(flags & MSG_PEEK) && !endpoint->hung_up && !endpoint->urgent)
        endpoint->readable = false;
    return count;
}

void endpoint_write_failed(struct endpoint *endpoint)
{
    if (errno == EAGAIN) {
        endpoint->writable = false;
        if (!loop_watch(&endpoint->watch, endpoint->watch.events | EPOLLOUT))
            fail(endpoint);
    } else if (errno == EPIPE) { /* The peer had finished in good order before it went. */
        endpoint->broken = endpoint->hung_up = endpoint->readable = true;
    } else {
        fail(endpoint);
    }
}

void endpoint_shut(struct endpoint *endpoint)
{
    endpoint->shut |= shutdown(endpoint->watch.fd, SHUT_WR) == 0;
}

void endpoint_note_reset(struct endpoint *endpoint)
{
    shutdown(endpoint->watch.fd, SHUT_RDWR);
    fail(endpoint);
}

size_t endpoint_unsent(const struct endpoint *endpoint)
{
    int count = 0;

    /* The kernel counts a FIN as one byte. */
    return ioctl(endpoint->watch.fd, SIOCOUTQNSD, &count) == 0 && count > 0
               ? (size_t)count - endpoint->shut
               : 0;
}

bool endpoint_has_unsent(const struct endpoint *endpoint)
{
    return !endpoint->broken && endpoint_unsent(endpoint) > 0;
}

bool endpoint_has_unread(const struct endpoint *endpoint)
{
    int count = 0;

    return ioctl(endpoint->watch.fd, FIONREAD, &count) == 0 && count > 0;
}

void endpoint_reset_on_close(int fd)
{
    struct linger none = {.l_onoff = 1, .l_linger = 0};

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
}
