/* SPDX-License-Identifier: MIT */
/*
 * Short messages are copied through one buffer that all halves share, which takes the fewest system
 * calls and lets a filter read them. Once a half proves to be bulk, the bytes that need no
 * reading are spliced through a borrowed pipe. Without a pipe, copying always works.
 */
#include "base/relay/half_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"

enum {
    BULK_SIZE = 16384,
    READS_PER_TURN = 4,
};

static char shared[RELAY_BUFFER_SIZE];

enum relay_hold half_relay_hold(const struct half_relay *half)
{
    return half->filter && !half->discarding ? half->filter->hold(half) : RELAY_HOLDS_NOTHING;
}

static void vet(struct half_relay *half)
{
    size_t offered = half->length;

    if (half->discarding)
        half->length = 0;
    else if (half->filter)
        half->cleared = half->filter->vet(half, offered > 0 ? half->bytes : shared, &half->length);
    else
        half->cleared = half->length;
    half->dropped += offered - half->length;
}

static void write_once(struct half_relay *half)
{
    int fd = half->to->watch.fd;
    /* If the server has finished, its last bytes and its FIN can share a packet. */
    int more = !half->outbound && half->from->hung_up && !half->from->broken && !half->concluded
                   ? MSG_MORE
                   : 0;
    ssize_t count = half->pooled_pipe ? splice(half->pooled_pipe->fds[0], NULL, fd, NULL,
                                               half->piped, SPLICE_F_NONBLOCK)
                                      : send(fd, half->bytes, half->cleared, MSG_NOSIGNAL | more);

    if (count <= 0) {
        endpoint_write_failed(half->to);
        return;
    }
    if (!half->concluded)
        half->delivered += (size_t)count;
    if (!half->pooled_pipe) {
        half->bytes += count;
        half->length -= (size_t)count;
        half->cleared -= (size_t)count;
    } else if ((half->piped -= (size_t)count) == 0) {
        pipe_pool_return(take_memory(&half->pooled_pipe));
    }
}

/* Returns whether all that may pass has been written. */
static bool write_all(struct half_relay *half)
{
    while (half_relay_has_output(half) && half->to->writable && !half->to->broken)
        write_once(half);
    return !half_relay_has_output(half);
}

/* Returns false if the bytes must be copied instead. */
static bool read_by_splice(struct half_relay *half)
{
    if (!half->bulk || half->discarding || half->length > 0)
        return false;
    uint64_t ahead = half->filter ? half->filter->unread_ahead(half) : UINT64_MAX;
    if (ahead < BULK_SIZE)
        return false;
    struct pooled_pipe *pooled_pipe = pipe_pool_borrow();
    if (!pooled_pipe)
        return false;
    ssize_t count =
        splice(half->from->watch.fd, NULL, pooled_pipe->fds[1], NULL,
               ahead < PIPE_POOL_SIZE ? (size_t)ahead : PIPE_POOL_SIZE, SPLICE_F_NONBLOCK);
    if (count <= 0) {
        pipe_pool_return(pooled_pipe);
        /* At an urgent mark splice() reports no data, or the end. Only recv() gets past it. */
        if (count == 0 || (errno == EAGAIN && half->from->urgent))
            return false;
        endpoint_read_failed(half->from);
        return true;
    }
    half->pooled_pipe = pooled_pipe;
    half->piped = (size_t)count;
    if (half->filter && half->filter->skip)
        half->filter->skip(half, half->piped);
    return true;
}

static void read_by_copy(struct half_relay *half)
{
    if (half->length > 0)
        memmove(shared, half->bytes, half->length);
    release_memory(&half->storage);
    half->bytes = shared;

    ssize_t count =
        endpoint_receive(half->from, shared + half->length, sizeof(shared) - half->length, 0);
    if (count < 0)
        return;
    half->length += (size_t)count;
    half->ended = count == 0;
    half->bulk = count >= BULK_SIZE;
    vet(half);
}

/* Moves unwritten bytes out of the shared buffer, which the next half relay will use. */
static void keep_leftover(struct half_relay *half)
{
    if (half->length == 0) {
        release_memory(&half->storage);
    } else if (!half->storage) {
        half->storage = memcpy(xrealloc(NULL, half->length, 1), half->bytes, half->length);
        half->bytes = half->storage;
    }
}

void half_relay_pump(struct half_relay *half)
{
    for (int reads = 0; write_all(half);) {
        /* What was held back may have been waiting for the other direction. */
        if (half->length > 0) {
            vet(half);
            if (half->cleared > 0)
                continue;
        }
        if (half->ended || !half->from->readable || half_relay_hold(half) != RELAY_HOLDS_NOTHING)
            break;
        if (reads++ == READS_PER_TURN) {
            endpoint_yield(half->from);
            break;
        }
        if (!read_by_splice(half))
            read_by_copy(half);
    }
    keep_leftover(half);
}

static void empty(struct half_relay *half)
{
    if (half->pooled_pipe)
        pipe_pool_destroy(take_memory(&half->pooled_pipe));
    release_memory(&half->storage);
    half->length = half->cleared = half->piped = 0;
}

void half_relay_discard(struct half_relay *half)
{
    half->dropped += half->length + half->piped;
    empty(half);
    half->discarding = true;
    if (half->filter && half->filter->discarded)
        half->filter->discarded(half);
}

void half_relay_conclude(struct half_relay *half, const char *text)
{
    empty(half);
    half->bytes = half->storage = xstrdup(text);
    half->length = half->cleared = strlen(text);
    half->ended = half->concluded = true;
}

void half_relay_shut(struct half_relay *half)
{
    if (!half->shut && half->to->watch.fd >= 0)
        endpoint_shut(half->to);
    half->shut = true;
}

bool half_relay_has_output(const struct half_relay *half)
{
    return half->cleared > 0 || half->piped > 0;
}

bool half_relay_is_done(const struct half_relay *half)
{
    return half->ended && half->length == 0 && half->piped == 0 &&
           half_relay_hold(half) != RELAY_HOLDS_BYTES_AND_END;
}
