#include "gateway/endpoint.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void fail(struct end *end)
{
    end->broken = end->reset = end->hung_up = end->readable = true;
}

bool end_open(struct end *end, int fd)
{
    end->watch.fd = fd;
    end->writable = true;
    return loop_watch(&end->watch, EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLET);
}

void end_note(struct end *end, uint32_t events)
{
    end->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    end->readable |= (events & ~(uint32_t)EPOLLOUT) != 0;
    end->writable |= (events & (EPOLLOUT | EPOLLHUP)) != 0;
    end->urgent |= (events & EPOLLPRI) != 0;
    end->broken |= (events & EPOLLERR) != 0;
}

void end_yield(struct end *end)
{
    /* Any change makes epoll look at the socket afresh, and this bit only repeats EPOLLIN. */
    if (!loop_watch(&end->watch, end->watch.events ^ EPOLLRDNORM))
        fail(end);
}

void end_read_failed(struct end *end)
{
    if (errno == EAGAIN)
        end->readable = false;
    else
        fail(end);
}

ssize_t end_receive(struct end *end, void *bytes, size_t size, int flags)
{
    ssize_t count = recv(end->watch.fd, bytes, size, flags);

    if (count < 0) {
        end_read_failed(end);
        return end->readable ? 0 : -1;
    }
    /* A short read has emptied the queue, which saves the call that would say so. */
    if ((size_t)count < size && !(flags & MSG_PEEK) && !end->hung_up && !end->urgent)
        end->readable = false;
    return count;
}

void end_write_failed(struct end *end)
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

void end_shut(struct end *end)
{
    end->shut |= shutdown(end->watch.fd, SHUT_WR) == 0;
}

size_t end_unsent(const struct end *end)
{
    int count = 0;

    /* The kernel counts a FIN as one byte. */
    return ioctl(end->watch.fd, SIOCOUTQNSD, &count) == 0 && count > 0 ? (size_t)count - end->shut
                                                                       : 0;
}

bool end_has_unsent(const struct end *end)
{
    return !end->broken && end_unsent(end) > 0;
}

bool end_has_unread(const struct end *end)
{
    int count = 0;

    return ioctl(end->watch.fd, FIONREAD, &count) == 0 && count > 0;
}

void end_reset_on_close(int fd)
{
    struct linger none = {.l_onoff = 1, .l_linger = 0};

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
}
