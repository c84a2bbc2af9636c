/* SPDX-License-Identifier: MIT */
#include "supervisor/events/spool.h"

#include <errno.h>
#include <string.h>

#include "supervisor/ending.h"

enum {
    MAX_QUEUED = 8 << 20,
    MAX_RECEIPTS = 4096,
    RECEIPT_MS = 2000,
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

/* The owners hear of it from a timer, because a flush can happen inside any handler. */
static void settle_receipts(struct spool *spool, bool dropped)
{
    size_t kept = 0;

    vec_each (item, &spool->receipts) {
        struct receipt *receipt = *item;

        if (receipt->end > spool->passed && !dropped) {
            spool->receipts.items[kept++] = receipt;
            continue;
        }
        receipt->state = receipt->end > spool->passed ? RECEIPT_LOST : RECEIPT_WRITTEN;
        loop_after(&receipt->timer, 0);
    }
    spool->receipts.count = kept;
}

static void drop_queue(struct spool *spool, int cause)
{
    settle_receipts(spool, true);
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
    uint64_t passed = spool->passed;
    ssize_t count = 0;

    while (!spool_is_empty(spool) &&
           (count = nonblocking_write(spool->stream, queue->data + spool->sent,
                                      queue->length - spool->sent)) > 0) {
        spool->sent += (size_t)count;
        spool->passed += (size_t)count;
        spool->torn = queue->data[spool->sent - 1] != '\n';
        spool->progress = loop_now();
    }
    if (spool->passed != passed)
        settle_receipts(spool, false);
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
    if (spool->queue.length - spool->sent + length > MAX_QUEUED + spool->extra_room)
        count_loss(spool, bytes, length, ETIMEDOUT);
    else
        text_add_bytes(&spool->queue, bytes, length);
    if (!spool->gathering)
        spool_flush(spool);
    return spool->lost_bytes == lost;
}

/* Takes the receipt off the list, and its bytes out of the queue. False if they are begun. */
static bool withdraw(struct spool *spool, const struct receipt *receipt)
{
    size_t left = receipt->end - spool->passed;
    size_t length = left < receipt->length ? 0 : receipt->length;
    char *end = spool->queue.data + spool->sent + left;
    size_t kept = 0;
    bool later = false;

    vec_each (item, &spool->receipts) {
        if (later)
            (*item)->end -= length;
        if (*item == receipt)
            later = true;
        else
            spool->receipts.items[kept++] = *item;
    }
    spool->receipts.count = kept;
    memmove(end - length, end, spool->queue.length - spool->sent - left + 1);
    spool->queue.length -= length;
    if (spool_is_empty(spool))
        drop_queue(spool, 0);
    return length > 0;
}

bool receipt_cancel(struct receipt *receipt)
{
    struct spool *spool = receipt->spool;

    if (!spool)
        return false;
    receipt->spool = NULL;
    loop_cancel(&receipt->timer);
    if (receipt->state == RECEIPT_QUEUED)
        return !withdraw(spool, receipt);
    return receipt->state == RECEIPT_WRITTEN;
}

static void on_receipt_due(struct timer *timer)
{
    struct receipt *receipt = CONTAINER_OF(timer, struct receipt, timer);
    struct spool *spool = receipt->spool;

    spool_flush(spool);
    if (receipt->state == RECEIPT_QUEUED && loop_now() < spool->progress + RECEIPT_MS) {
        loop_after(timer, RETRY_MS);
        return;
    }
    if (!receipt_cancel(receipt) && receipt->state == RECEIPT_QUEUED) {
        spool->lost_bytes += receipt->length;
        spool->lost_lines++;
        spool->lost_cause = ETIMEDOUT;
    }
    receipt->done(receipt, receipt->state == RECEIPT_WRITTEN);
}

void spool_commit(struct spool *spool, const char *bytes, size_t length, struct receipt *receipt)
{
    bool stalled = !spool_is_empty(spool) && loop_now() >= spool->progress + RECEIPT_MS;

    if (stalled || spool->receipts.count == MAX_RECEIPTS) {
        count_loss(spool, bytes, length, ETIMEDOUT);
        receipt->done(receipt, false);
        return;
    }
    bool added = spool_add(spool, bytes, length);
    if (!added || spool_is_empty(spool)) {
        receipt->done(receipt, added);
        return;
    }
    *receipt = (struct receipt){.done = receipt->done,
                                .spool = spool,
                                .timer = {.fire = on_receipt_due, .urgent = receipt->urgent},
                                .urgent = receipt->urgent,
                                .end = spool->passed + spool->queue.length - spool->sent,
                                .length = length};
    vec_push(&spool->receipts, receipt);
    loop_after(&receipt->timer, RETRY_MS);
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
