/*
 * Short messages are copied through one buffer that all flows share, which takes the fewest system
 * calls and lets the HTTP check read them. Once a flow proves to be bulk, the bytes that need no
 * reading are spliced through a borrowed pipe. Without a pipe, copying always works.
 */
#include "base/relay/half_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    BULK_SIZE = 16384,
    READS_PER_TURN = 4,
};

static char shared[HTTP_HEAD_LIMIT];

static bool is_checked(const struct half_relay *flow)
{
    return flow->exchange && !flow->discarding;
}

static bool is_screened(const struct half_relay *flow)
{
    return flow->screen && !flow->discarding &&
           (flow->screen->waiting || flow->screen->stage != NAME_FINDER_OFF);
}

static bool is_waiting(const struct half_relay *flow)
{
    if (is_screened(flow))
        return flow->screen->waiting;
    return is_checked(flow) && flow->side == HTTP_CHECK_REQUESTS && flow->exchange->waiting;
}

static void vet(struct half_relay *flow)
{
    size_t offered = flow->length;

    if (flow->discarding)
        flow->length = 0;
    else if (flow->screen)
        flow->cleared = name_finder_vet(flow->screen, flow->bytes, flow->length, flow->ended)
                            ? flow->length
                            : 0;
    else if (!flow->exchange)
        flow->cleared = flow->length;
    else
        flow->cleared =
            http_check_vet(flow->exchange, flow->side, offered > 0 ? flow->bytes : shared,
                           &flow->length, flow->ended);
    flow->dropped += offered - flow->length;
}

static void write_once(struct half_relay *flow)
{
    int fd = flow->to->watch.fd;
    ssize_t count = flow->pooled_pipe ? splice(flow->pooled_pipe->fds[0], NULL, fd, NULL,
                                               flow->piped, SPLICE_F_NONBLOCK)
                                      : send(fd, flow->bytes, flow->cleared, MSG_NOSIGNAL);

    if (count <= 0) {
        endpoint_write_failed(flow->to);
        return;
    }
    if (!flow->concluded)
        flow->delivered += (size_t)count;
    if (!flow->pooled_pipe) {
        flow->bytes += count;
        flow->length -= (size_t)count;
        flow->cleared -= (size_t)count;
    } else if ((flow->piped -= (size_t)count) == 0) {
        pipe_pool_return(take_memory(&flow->pooled_pipe));
    }
}

/* Returns whether all that may pass has been written. */
static bool write_all(struct half_relay *flow)
{
    while (half_relay_has_output(flow) && flow->to->writable && !flow->to->broken)
        write_once(flow);
    return !half_relay_has_output(flow);
}

/* False if copying must do instead. */
static bool read_by_splice(struct half_relay *flow)
{
    uint64_t ahead =
        flow->exchange ? http_check_unread_ahead(flow->exchange, flow->side) : UINT64_MAX;

    if (!flow->bulk || flow->discarding || flow->length > 0 || ahead < BULK_SIZE ||
        is_screened(flow))
        return false;
    struct pooled_pipe *pooled_pipe = pipe_pool_borrow();
    if (!pooled_pipe)
        return false;
    ssize_t count =
        splice(flow->from->watch.fd, NULL, pooled_pipe->fds[1], NULL,
               ahead < PIPE_POOL_SIZE ? (size_t)ahead : PIPE_POOL_SIZE, SPLICE_F_NONBLOCK);
    if (count <= 0) {
        pipe_pool_return(pooled_pipe);
        /* At an urgent mark splice() reports no data, or the end. Only recv() gets past it. */
        if (count == 0 || (errno == EAGAIN && flow->from->urgent))
            return false;
        endpoint_read_failed(flow->from);
        return true;
    }
    flow->pooled_pipe = pooled_pipe;
    flow->piped = (size_t)count;
    if (flow->exchange)
        http_check_skip(flow->exchange, flow->side, flow->piped);
    return true;
}

static void read_by_copy(struct half_relay *flow)
{
    if (flow->length > 0)
        memmove(shared, flow->bytes, flow->length);
    release_memory(&flow->storage);
    flow->bytes = shared;

    ssize_t count =
        endpoint_receive(flow->from, shared + flow->length, sizeof(shared) - flow->length, 0);
    if (count < 0)
        return;
    flow->length += (size_t)count;
    flow->ended = count == 0;
    flow->bulk = count >= BULK_SIZE;
    vet(flow);
}

/* Leaves the shared buffer to the next flow. */
static void set_aside(struct half_relay *flow)
{
    if (flow->length == 0) {
        release_memory(&flow->storage);
    } else if (!flow->storage) {
        flow->storage = memcpy(xrealloc(NULL, flow->length, 1), flow->bytes, flow->length);
        flow->bytes = flow->storage;
    }
}

void half_relay_pump(struct half_relay *flow)
{
    for (int reads = 0; write_all(flow);) {
        /* What was held back may have been waiting for the other direction. */
        if (flow->length > 0) {
            vet(flow);
            if (flow->cleared > 0)
                continue;
        }
        if (flow->ended || !flow->from->readable || is_waiting(flow))
            break;
        if (reads++ == READS_PER_TURN) {
            endpoint_yield(flow->from);
            break;
        }
        if (!read_by_splice(flow))
            read_by_copy(flow);
    }
    set_aside(flow);
}

static void empty(struct half_relay *flow)
{
    if (flow->pooled_pipe)
        pipe_pool_destroy(take_memory(&flow->pooled_pipe));
    release_memory(&flow->storage);
    flow->length = flow->cleared = flow->piped = 0;
}

void half_relay_discard(struct half_relay *flow)
{
    flow->dropped += flow->length + flow->piped;
    empty(flow);
    flow->discarding = true;
    if (flow->exchange && flow->side == HTTP_CHECK_RESPONSES)
        http_check_lose_track(flow->exchange);
}

void half_relay_conclude(struct half_relay *flow, const char *text)
{
    empty(flow);
    flow->bytes = flow->storage = xstrdup(text);
    flow->length = flow->cleared = strlen(text);
    flow->ended = flow->concluded = true;
}

void half_relay_shut(struct half_relay *flow)
{
    if (!flow->shut && flow->to->watch.fd >= 0)
        endpoint_shut(flow->to);
    flow->shut = true;
}

bool half_relay_has_output(const struct half_relay *flow)
{
    return flow->cleared > 0 || flow->piped > 0;
}

bool half_relay_is_done(const struct half_relay *flow)
{
    return flow->ended && flow->length == 0 && flow->piped == 0 &&
           !(is_screened(flow) && is_waiting(flow));
}
