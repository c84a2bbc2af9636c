#include "supervisor/events/spool.h"

#include <errno.h>
#include <string.h>

#include "supervisor/ending.h"

enum {
    MAX_QUEUED = 8 << 20,
    STALL_MS = 5000,
    /* A terminal has room again long before it wakes its writers. */
    RETRY_MS = 250,
    /* A reader that takes a few bytes at a time cannot hold up a run that was asked to end. */
    LONGEST_DRAIN_MS = 20000,
};

bool spool_is_empty(const struct spool *spool)
{
    return spool->sent == spool->queue.length;
}

static void count_loss(struct spool *spool, const char *bytes, size_t length, int cause)
{
    spool->lost_bytes += length;
    spool->lost_cause = cause;
    for (size_t i = 0; i < length; i++)
        spool->lost_lines += bytes[i] == '\n';
}

static void drop_queue(struct spool *spool, int cause)
{
    if (!spool_is_empty(spool))
        count_loss(spool, spool->queue.data + spool->sent, spool->queue.length - spool->sent,
                   cause);
    text_clear(&spool->queue);
    spool->sent = 0;
    loop_watch(&spool->watch, 0);
}

static void on_room(struct watch *watch, uint32_t events)
{
    struct spool *spool = CONTAINER_OF(watch, struct spool, watch);

    (void)events;
    spool_flush(spool);
    if (spool_is_empty(spool) && spool->emptied)
        spool->emptied();
}

static bool await_room(struct spool *spool)
{
    spool->watch.fd = spool->stream.fd;
    spool->watch.ready = on_room;
    spool->watch.urgent = true;
    return loop_watch(&spool->watch, EPOLLOUT);
}

void spool_flush(struct spool *spool)
{
    struct text *queue = &spool->queue;
    ssize_t count = 0;

    while (!spool_is_empty(spool) &&
           (count = nonblocking_write(spool->stream, queue->data + spool->sent,
                                      queue->length - spool->sent)) > 0) {
        spool->sent += (size_t)count;
        spool->torn = queue->data[spool->sent - 1] != '\n';
        spool->progress = loop_now();
    }
    if (spool_is_empty(spool) || (count < 0 && errno != EAGAIN) || !await_room(spool)) {
        drop_queue(spool, errno);
    } else if (spool->sent > queue->length / 2) {
        queue->length -= spool->sent;
        memmove(queue->data, queue->data + spool->sent, queue->length + 1);
        spool->sent = 0;
    }
}

bool spool_add(struct spool *spool, const char *bytes, size_t length)
{
    uint64_t lost = spool->lost_bytes;

    if (spool_is_empty(spool))
        spool->progress = loop_now();
    if (spool->queue.length - spool->sent + length > MAX_QUEUED)
        count_loss(spool, bytes, length, ETIMEDOUT);
    else
        text_add_bytes(&spool->queue, bytes, length);
    spool_flush(spool);
    return spool->lost_bytes == lost;
}

void spool_retract(struct spool *spool, size_t length)
{
    if (spool->queue.length - spool->sent < length)
        return;
    spool->queue.length -= length;
    count_loss(spool, spool->queue.data + spool->queue.length, length, ETIMEDOUT);
    spool_flush(spool);
}

void spool_drain(struct spool *spool, bool impatient)
{
    uint64_t began = loop_now();

    for (spool_flush(spool); !spool_is_empty(spool); spool_flush(spool)) {
        if ((impatient && loop_now() >= spool->progress + STALL_MS) ||
            ending_is_overdue(ENDING_INTERRUPTED, began) ||
            ending_is_overdue(ENDING_ASKED, spool->progress) ||
            ending_is_overdue(ENDING_ASKED, began + LONGEST_DRAIN_MS))
            drop_queue(spool, ETIMEDOUT);
        else
            loop_turn_urgent(-1, 0, RETRY_MS);
    }
}
