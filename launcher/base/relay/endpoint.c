#include "base/relay/endpoint.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void fail(struct endpoint *end)
{
    end->broken = end->reset = end->hung_up = end->readable = true;
}

bool endpoint_open(struct endpoint *end, int fd)
{
    end->watch.fd = fd;
    end->writable = true;
    return loop_watch(&end->watch, EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLET);
}

void endpoint_note(struct endpoint *end, uint32_t events)
{
    end->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    end->readable |= (events & ~(uint32_t)EPOLLOUT) != 0;
    end->writable |= (events & (EPOLLOUT | EPOLLHUP)) != 0;
    end->urgent |= (events & EPOLLPRI) != 0;
    end->broken |= (events & EPOLLERR) != 0;
}

void endpoint_yield(struct endpoint *end)
{
    /* Any change makes epoll look at the socket afresh, and this bit only repeats EPOLLIN. */
    if (!loop_watch(&end->watch, end->watch.events ^ EPOLLRDNORM))
        fail(end);
}

void endpoint_read_failed(struct endpoint *end)
{
    if (errno == EAGAIN)
        end->readable = false;
    else
        fail(end);
}

ssize_t endpoint_receive(struct endpoint *end, void *bytes, size_t size, int flags)
{
    ssize_t count = recv(end->watch.fd, bytes, size, flags);

    if (count < 0) {
        endpoint_read_failed(end);
        return end->readable ? 0 : -1;
    }
    /* A short read has emptied the queue, which saves the call that would say so. */
    if ((size_t)count < size && !(flags & MSG_PEEK) && !end->hung_up && !end->urgent)
        end->readable = false;
    return count;
}

void endpoint_write_failed(struct endpoint *end)
{
    if (errno == EAGAIN) {
        end->writable = false;
        if (!loop_watch(&end->watch, end->watch.events | EPOLLOUT))
            fail(end);
    } else if (errno == EPIPE) { /* The peer had finished in good order before it went. */
        end->broken = end->hung_up = end->readable = true;
    } else {
        fail(end);
    }
}

void endpoint_shut(struct endpoint *end)
{
    end->shut |= shutdown(end->watch.fd, SHUT_WR) == 0;
}

size_t endpoint_unsent(const struct endpoint *end)
{
    int count = 0;

    /* The kernel counts a FIN as one byte. */
    return ioctl(end->watch.fd, SIOCOUTQNSD, &count) == 0 && count > 0 ? (size_t)count - end->shut
                                                                       : 0;
}

bool endpoint_has_unsent(const struct endpoint *end)
{
    return !end->broken && endpoint_unsent(end) > 0;
}

bool endpoint_has_unread(const struct endpoint *end)
{
    int count = 0;

    return ioctl(end->watch.fd, FIONREAD, &count) == 0 && count > 0;
}

void endpoint_reset_on_close(int fd)
{
    struct linger none = {.l_onoff = 1, .l_linger = 0};

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
}
