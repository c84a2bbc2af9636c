/*
 * A datagram holds up to LINK_BATCH messages, each followed by a marker that says whether the next
 * of the datagram's descriptors belongs to it.
 */
#include "proto/msgq.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/report.h"
#include "proto/fdpass.h"

enum {
    LINK_BATCH = FDPASS_MAX_FDS,
    /* Above what the limits in wire.h let an honest peer cause. */
    LINK_MAX_BACKLOG = 4 * GATEWAY_MAX_CONNECTIONS,
    READS_PER_TURN = 8,
    RETRY_MS = 5,
};

static void end(struct msgq *link)
{
    msgq_close(link);
    link->ended(link);
}

/* Returns whether there may be more to read. */
static bool receive(struct msgq *link)
{
    struct msgq_item batch[LINK_BATCH];
    struct fdpass_fds fds;
    ssize_t length = fdpass_receive(link->watch.fd, batch, sizeof(batch), &fds);

    /* ECONNRESET only says that the peer left ours unread; what it sent before still follows. */
    if (length < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return errno == ECONNRESET;
    bool valid = length > 0 && (size_t)length % sizeof(batch[0]) == 0;
    size_t count = valid ? (size_t)length / sizeof(batch[0]) : 0;
    size_t used = 0;

    for (size_t i = 0; i < count && valid && msgq_is_open(link); i++) {
        valid = gateway_is_valid(&batch[i].message);
        if (valid) {
            int fd = batch[i].fd >= 0 && used < fds.count ? take_fd(&fds.fds[used++]) : -1;
            link->received(link, &batch[i].message, fd);
        }
    }
    fdpass_close_fds(&fds);
    if (!valid && msgq_is_open(link))
        end(link);
    return count == LINK_BATCH && msgq_is_open(link);
}

static void on_ready(struct watch *watch, uint32_t events)
{
    struct msgq *link = CONTAINER_OF(watch, struct msgq, watch);

    if (events & ~(uint32_t)EPOLLOUT)
        for (int i = 0; i < READS_PER_TURN && receive(link); i++)
            continue;
    if (events & EPOLLOUT)
        msgq_flush(link);
}

static void on_retry(struct timer *timer)
{
    msgq_flush(CONTAINER_OF(timer, struct msgq, retry));
}

void msgq_open(struct msgq *link, int socket)
{
    link->watch = (struct watch){.fd = socket, .ready = on_ready};
    link->retry = (struct timer){.fire = on_retry};
    if (fcntl(socket, F_SETFL, O_NONBLOCK) < 0 || !loop_watch(&link->watch, EPOLLIN))
        die_errno("cannot watch a helper's socket");
}

bool msgq_is_open(const struct msgq *link)
{
    return link->watch.events != 0;
}

static void drop(struct msgq *link, size_t count)
{
    for (; count > 0; count--)
        release_fd(&link->queue.items[link->sent++].fd);
    size_t left = msgq_backlog(link);
    if (link->sent > left) {
        memmove(link->queue.items, link->queue.items + link->sent, left * sizeof(struct msgq_item));
        link->queue.count = left;
        link->sent = 0;
    }
}

void msgq_close(struct msgq *link)
{
    if (msgq_is_open(link))
        loop_close(&link->watch);
    loop_cancel(&link->retry);
    drop(link, msgq_backlog(link));
    release_memory(&link->queue.items);
}

size_t msgq_backlog(const struct msgq *link)
{
    return link->queue.count - link->sent;
}

void msgq_send(struct msgq *link, const struct gateway_message *message, int fd)
{
    if (!msgq_is_open(link)) {
        release_fd(&fd);
        return;
    }
    vec_push(&link->queue, (struct msgq_item){.fd = fd});
    link->queue.items[link->queue.count - 1].message = *message;
}

void msgq_flush(struct msgq *link)
{
    uint32_t events = EPOLLIN;

    if (!msgq_is_open(link))
        return;
    while (msgq_backlog(link) > 0) {
        const struct msgq_item *first = link->queue.items + link->sent;
        size_t count = msgq_backlog(link) < LINK_BATCH ? msgq_backlog(link) : LINK_BATCH;
        struct fdpass_fds fds = {.count = 0};

        for (size_t i = 0; i < count; i++)
            if (first[i].fd >= 0)
                fds.fds[fds.count++] = first[i].fd;
        if (!fdpass_send(link->watch.fd, first, count * sizeof(*first), &fds)) {
            if (errno == EAGAIN)
                events |= EPOLLOUT;
            else if (errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM)
                loop_after(&link->retry, RETRY_MS);
            else /* The peer has gone. Reading finds that out, after its last messages. */
                drop(link, msgq_backlog(link));
            break;
        }
        drop(link, count);
    }
    if (msgq_backlog(link) > LINK_MAX_BACKLOG || !loop_watch(&link->watch, events))
        end(link);
}
