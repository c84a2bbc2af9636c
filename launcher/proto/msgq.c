/* SPDX-License-Identifier: MIT */
#include "proto/msgq.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    READS_PER_TURN = 8,
    RETRY_MS = 5,
};

struct msgq_datagram {
    struct msgq_datagram *next;
    struct fdpass_fds fds;
    size_t messages;
    size_t length;
    char bytes[];
};

static void end(struct msgq *queue)
{
    msgq_close(queue);
    queue->ended(queue);
}

/* Ends the queue on the loop's next turn, so that no sender is surprised by a callback. */
static void fail(struct msgq *queue)
{
    queue->failed = true;
    loop_after(&queue->retry, 0);
}

/* Returns whether more may be waiting. A batch that is not full was the last one. */
static bool receive(struct msgq *queue)
{
    /* On the stack, the probes against stack clashes would touch every page of it. */
    size_t size = queue->batch_size ?: MSGQ_MAX_DATAGRAM;
    autofree char *bytes = xrealloc(NULL, size, 1);
    struct fdpass_fds fds;
    ssize_t length = fdpass_receive(queue->watch.fd, bytes, size, &fds);

    /* ECONNRESET only says that the peer left ours unread; what it sent before still follows. */
    if (length < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return errno == ECONNRESET;
    bool valid = length > 0 && queue->received(queue, bytes, (size_t)length, &fds);
    fdpass_close_fds(&fds);
    explicit_bzero(bytes, length < 0 ? size : (size_t)length);
    if (!valid && msgq_is_open(queue))
        end(queue);
    return valid && msgq_is_open(queue) && (size_t)length >= queue->batch_size;
}

static void on_ready(struct watch *watch, uint32_t events)
{
    struct msgq *queue = CONTAINER_OF(watch, struct msgq, watch);

    if (events & EPOLLOUT)
        msgq_flush(queue);
    if (events & ~(uint32_t)EPOLLOUT)
        for (int i = 0; i < READS_PER_TURN && receive(queue); i++)
            continue;
}

static void on_retry(struct timer *timer)
{
    struct msgq *queue = CONTAINER_OF(timer, struct msgq, retry);

    if (queue->failed)
        end(queue);
    else
        msgq_flush(queue);
}

bool msgq_open(struct msgq *queue, int socket)
{
    queue->watch = (struct watch){.fd = socket, .ready = on_ready};
    queue->retry = (struct timer){.fire = on_retry};
    queue->failed = false;
    if (fcntl(socket, F_SETFL, O_NONBLOCK) == 0 && loop_watch(&queue->watch, EPOLLIN))
        return true;
    loop_close_unshared(&queue->watch);
    return false;
}

bool msgq_is_open(const struct msgq *queue)
{
    return queue->watch.events != 0;
}

static void drop_first(struct msgq *queue)
{
    struct msgq_datagram *datagram = queue->first;

    queue->first = datagram->next;
    queue->backlog -= datagram->messages;
    fdpass_close_fds(&datagram->fds);
    explicit_bzero(datagram->bytes, datagram->length);
    free(datagram);
}

void msgq_close(struct msgq *queue)
{
    if (msgq_is_open(queue))
        loop_close(&queue->watch);
    loop_cancel(&queue->retry);
    while (queue->first)
        drop_first(queue);
}

size_t msgq_backlog(const struct msgq *queue)
{
    return queue->backlog;
}

/* Returns the last datagram if the message fits in it, and otherwise a new one. */
static struct msgq_datagram *datagram_for(struct msgq *queue, size_t length, size_t fd_count)
{
    if (queue->first && queue->last->length + length <= queue->batch_size &&
        queue->last->fds.count + fd_count <= FDPASS_MAX_FDS)
        return queue->last;
    size_t room = length > queue->batch_size ? length : queue->batch_size;
    struct msgq_datagram *datagram = xrealloc(NULL, sizeof(*datagram) + room, 1);

    *datagram = (struct msgq_datagram){0};
    *(queue->first ? &queue->last->next : &queue->first) = datagram;
    return queue->last = datagram;
}

void msgq_send(struct msgq *queue, const void *bytes, size_t length, struct fdpass_fds *fds)
{
    struct fdpass_fds none = {.count = 0};

    fds = fds ?: &none;
    if (queue->backlog == MSGQ_MAX_BACKLOG && !queue->failed)
        fail(queue);
    if (!msgq_is_open(queue) || queue->failed) {
        fdpass_close_fds(fds);
        return;
    }
    struct msgq_datagram *datagram = datagram_for(queue, length, fds->count);

    memcpy(datagram->bytes + datagram->length, bytes, length);
    datagram->length += length;
    for (size_t i = 0; i < fds->count; i++)
        datagram->fds.fds[datagram->fds.count++] = take_fd(&fds->fds[i]);
    datagram->messages++;
    queue->backlog++;
    if (queue->batch_size == 0 && queue->backlog == 1)
        msgq_flush(queue);
}

void msgq_flush(struct msgq *queue)
{
    uint32_t events = EPOLLIN;

    if (!msgq_is_open(queue) || queue->failed)
        return;
    for (const struct msgq_datagram *datagram; (datagram = queue->first); drop_first(queue)) {
        if (fdpass_send(queue->watch.fd, datagram->bytes, datagram->length, &datagram->fds))
            continue;
        /* The peer has gone. Reading finds that out, after its last messages. */
        if (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN)
            continue;
        if (errno == EAGAIN)
            events |= EPOLLOUT;
        else if (errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM)
            loop_after(&queue->retry, RETRY_MS);
        else
            fail(queue);
        break;
    }
    if (!loop_watch(&queue->watch, events))
        fail(queue);
}

void msgq_turn(struct msgq *queue, uint64_t milliseconds)
{
    msgq_flush(queue);
    if (!msgq_is_open(queue))
        return;
    bool retrying = queue->retry.next != NULL;

    /* poll() and epoll give these events the same values. */
    if (queue->failed)
        end(queue);
    else if (loop_await(queue->watch.fd, (short)queue->watch.events,
                        retrying ? RETRY_MS : milliseconds) &&
             msgq_is_open(queue))
        on_ready(&queue->watch, EPOLLIN | EPOLLOUT);
}
