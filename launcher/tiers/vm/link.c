/* SPDX-License-Identifier: MIT */
#include "tiers/vm/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"

enum {
    FULL_QUEUE = 256 << 10, /* no source is read while this much waits for the stream */
    LAST_BYTES = 1 << 20,   /* no pipe of an ordinary user's holds more */
};

struct channel {
    uint16_t number;
    uint32_t purpose;
    struct watch source;
    struct watch sink;
    struct text pending; /* received, and not yet written to the sink */
    uint32_t may_send;
    uint32_t may_receive;
    uint32_t delivered;     /* and not yet credited */
    size_t last_bytes;      /* after link_finish(), how many more are sent at most */
    struct link_wait *wait; /* until it is answered */
    bool has_ends;
    bool must_confirm; /* the guest may be waiting to hear that the sink has connected */
    bool got_end;
    bool is_broken;
    bool sent_close;
    bool got_close;
};

static struct {
    const struct link_events *events;
    bool is_host;
    struct watch stream;
    struct timer flush;
    struct text queue;
    const char *fault;
    bool has_paused;
    size_t received;
    char input[2 * (sizeof(struct link_frame) + LINK_MAX_CONTENT)];
    struct channel *channels[LINK_CHANNELS];
} self;

static bool must_wait(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void drop_front(struct text *text, size_t length)
{
    text->length -= length;
    memmove(text->data, text->data + length, text->length);
}

static void send_frame(enum link_type type, uint16_t channel, size_t value, const void *content)
{
    struct link_frame frame = {type, channel, (uint32_t)value};

    if (self.queue.length > LINK_MAX_QUEUE) {
        self.fault = "it does not read what it is sent";
    } else {
        text_add_bytes(&self.queue, &frame, sizeof(frame));
        if (content)
            text_add_bytes(&self.queue, content, value);
    }
    loop_after(&self.flush, 0);
}

static void close_end(struct watch *end, int direction)
{
    if (end->fd >= 0)
        shutdown(end->fd, direction);
    loop_close(end);
    end->fd = -1;
}

static void end_source(struct channel *channel, bool broke_off)
{
    if (channel->source.fd < 0)
        return;
    close_end(&channel->source, SHUT_RD);
    send_frame(LINK_END, channel->number, broke_off, NULL);
}

/* A reset tells the reader that what it got is not the whole. */
static void reset_sink(struct channel *channel)
{
    setsockopt(channel->sink.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
    loop_close(&channel->sink);
    channel->sink.fd = -1;
    end_source(channel, false);
}

static void free_channel(struct channel *channel)
{
    loop_close(&channel->source);
    loop_close(&channel->sink);
    text_free(&channel->pending);
    self.channels[channel->number] = NULL;
    free(channel);
}

static bool may_read(const struct channel *channel)
{
    if (self.queue.length >= FULL_QUEUE)
        self.has_paused = true;
    return channel->source.fd >= 0 && channel->may_send > 0 && self.queue.length < FULL_QUEUE;
}

static void read_source(struct channel *channel)
{
    static char bytes[LINK_MAX_CONTENT];
    ssize_t length = read(channel->source.fd, bytes,
                          channel->may_send < sizeof(bytes) ? channel->may_send : sizeof(bytes));

    if (length <= 0) {
        if (!must_wait(length) || channel->last_bytes)
            end_source(channel, length < 0 && (errno == ECONNRESET || errno == ECONNREFUSED));
        return;
    }
    channel->may_send -= (uint32_t)length;
    send_frame(LINK_DATA, channel->number, (size_t)length, bytes);
    if (channel->last_bytes > (size_t)length)
        channel->last_bytes -= (size_t)length;
    else if (channel->last_bytes)
        end_source(channel, false);
}

static void write_sink(struct channel *channel)
{
    ssize_t length = write(channel->sink.fd, channel->pending.data, channel->pending.length);

    if (must_wait(length))
        return;
    if (length < 0) {
        close_end(&channel->sink, SHUT_WR);
        text_free(&channel->pending);
        send_frame(LINK_STOP, channel->number, 0, NULL);
        return;
    }
    drop_front(&channel->pending, (size_t)length);
    channel->delivered += (uint32_t)length;
    if (channel->delivered >= LINK_WINDOW / 4) {
        send_frame(LINK_CREDIT, channel->number, channel->delivered, NULL);
        channel->may_receive += channel->delivered;
        channel->delivered = 0;
    }
}

/* To shut down a socket that is still connecting would cancel the connection. */
static bool may_close_sink(const struct channel *channel)
{
    return poll(&(struct pollfd){channel->sink.fd, POLLOUT, 0}, 1, 0) != 0;
}

/* Takes every step that the channel's state calls for. It may free the channel. */
static void advance(struct channel *channel)
{
    if (!channel->has_ends)
        return;
    while (channel->last_bytes && may_read(channel))
        read_source(channel);
    if (channel->got_end && channel->pending.length == 0 && channel->sink.fd >= 0) {
        if (channel->is_broken)
            reset_sink(channel);
        else if (may_close_sink(channel))
            close_end(&channel->sink, SHUT_WR);
    }
    if (!channel->sent_close && channel->got_end && channel->source.fd < 0 &&
        channel->sink.fd < 0) {
        channel->sent_close = true;
        send_frame(LINK_CLOSE, channel->number, 0, NULL);
    }
    bool awaits_sink = channel->sink.fd >= 0 &&
                       (channel->pending.length || channel->got_end || channel->must_confirm);

    if (channel->sent_close && channel->got_close) {
        free_channel(channel);
    } else if (!loop_watch(&channel->source, may_read(channel) ? EPOLLIN : 0) ||
               !loop_watch(&channel->sink, awaits_sink ? EPOLLOUT : 0)) {
        self.fault = "a channel cannot be watched";
        loop_after(&self.flush, 0);
    }
}

static void on_source(struct watch *watch, uint32_t events)
{
    struct channel *channel = CONTAINER_OF(watch, struct channel, source);

    (void)events;
    if (may_read(channel))
        read_source(channel);
    advance(channel);
}

static void on_sink(struct watch *watch, uint32_t events)
{
    struct channel *channel = CONTAINER_OF(watch, struct channel, sink);

    /* An error that the source has already read leaves only EPOLLHUP. */
    if (channel->must_confirm && channel->source.fd >= 0 && !(events & (EPOLLERR | EPOLLHUP)))
        send_frame(LINK_DATA, channel->number, 0, NULL);
    channel->must_confirm = false;
    if (channel->pending.length)
        write_sink(channel);
    advance(channel);
}

static struct channel *add_channel(uint16_t number, uint32_t purpose)
{
    struct channel *channel = xcalloc(1, sizeof(*channel));

    *channel = (struct channel){
        .number = number,
        .purpose = purpose,
        .source = {.fd = -1, .ready = on_source},
        .sink = {.fd = -1, .ready = on_sink},
        .may_send = LINK_WINDOW,
        .may_receive = LINK_WINDOW,
    };
    return self.channels[number] = channel;
}

static void set_ends(struct channel *channel, struct link_ends ends)
{
    uint16_t number = channel->number;

    channel->source.fd = ends.source;
    channel->sink.fd = ends.sink;
    channel->must_confirm = self.is_host && number % 2 == 1;
    channel->has_ends = true;
    if (ends.source < 0) {
        send_frame(LINK_END, number, ends.sink < 0, NULL);
    } else if (ends.greets) {
        send_frame(LINK_DATA, number, 1, "");
        channel->may_send--;
    }
    if (ends.sink < 0)
        send_frame(LINK_STOP, number, 0, NULL);
    advance(channel);
}

static bool take_for_channel(struct channel *channel, struct link_frame frame, const char *content)
{
    switch (frame.type) {
    case LINK_DATA:
        if (channel->got_end || frame.value > channel->may_receive)
            return false;
        channel->may_receive -= frame.value;
        if ((channel->sink.fd >= 0 || !channel->has_ends) && frame.value > 0)
            text_add_bytes(&channel->pending, content, frame.value);
        if (channel->sink.fd >= 0 && frame.value > 0)
            write_sink(channel);
        return true;
    case LINK_CREDIT:
        if (frame.value > LINK_WINDOW - channel->may_send)
            return false;
        channel->may_send += frame.value;
        return true;
    case LINK_END:
        channel->got_end = true;
        channel->is_broken = frame.value;
        return true;
    case LINK_STOP:
        end_source(channel, false);
        return true;
    case LINK_CLOSE:
        channel->got_close = true;
        return channel->got_end && channel->source.fd < 0;
    default:
        return false;
    }
}

static bool take_frame(struct link_frame frame, const char *content)
{
    if (frame.type == LINK_NOTE)
        return self.events->noted(frame.channel, content, frame.value);
    if (frame.channel >= LINK_CHANNELS)
        return false;
    struct channel *channel = self.channels[frame.channel];

    if (frame.type == LINK_OPEN) {
        if (channel || frame.channel % 2 != self.is_host)
            return false;
        struct link_ends ends = self.events->opened(frame.value);
        set_ends(add_channel(frame.channel, frame.value), ends);
        return true;
    }
    if (!channel || channel->got_close || !take_for_channel(channel, frame, content))
        return false;
    struct link_wait *wait = channel->wait;
    channel->wait = NULL;
    if (wait)
        wait->answered(wait, !channel->is_broken);
    else
        advance(channel);
    return true;
}

static void receive(void)
{
    ssize_t length =
        read(self.stream.fd, self.input + self.received, sizeof(self.input) - self.received);
    struct link_frame frame;
    size_t at = 0;

    if (length <= 0) {
        if (!must_wait(length))
            self.fault = "it has closed the link";
        return;
    }
    self.received += (size_t)length;
    while (!self.fault && self.received - at >= sizeof(frame)) {
        memcpy(&frame, self.input + at, sizeof(frame));
        size_t content = frame.type == LINK_DATA || frame.type == LINK_NOTE ? frame.value : 0;

        if (content <= LINK_MAX_CONTENT && self.received - at - sizeof(frame) < content)
            break;
        if (content > LINK_MAX_CONTENT || !take_frame(frame, self.input + at + sizeof(frame)))
            self.fault = "it has sent a malformed message";
        else
            at += sizeof(frame) + content;
    }
    self.received -= at;
    memmove(self.input, self.input + at, self.received);
}

static void flush(struct timer *timer)
{
    ssize_t length = 1;

    loop_cancel(timer);
    while (!self.fault && self.queue.length > 0 && length > 0) {
        length = write(self.stream.fd, self.queue.data, self.queue.length);
        if (length > 0)
            drop_front(&self.queue, (size_t)length);
        else if (!must_wait(length))
            self.fault = "it has closed the link";
    }
    if (self.has_paused && self.queue.length < FULL_QUEUE) {
        self.has_paused = false;
        for (size_t i = 0; i < LINK_CHANNELS; i++)
            if (self.channels[i])
                advance(self.channels[i]);
    }
    if (!loop_watch(&self.stream, EPOLLIN | (self.queue.length ? EPOLLOUT : 0)))
        self.fault = "the link cannot be watched";
    if (self.fault) {
        link_stop();
        self.events->failed(self.fault);
    }
}

static void on_stream(struct watch *watch, uint32_t events)
{
    (void)watch;
    if (events != EPOLLOUT)
        receive();
    flush(&self.flush);
}

void link_start(int stream, bool is_host, const struct link_events *events)
{
    self.events = events;
    self.is_host = is_host;
    self.stream = (struct watch){.fd = stream, .ready = on_stream};
    self.flush.fire = flush;
    self.fault = NULL;
    self.received = 0;
    flush(&self.flush);
}

void link_stop(void)
{
    for (size_t i = 0; i < LINK_CHANNELS; i++)
        if (self.channels[i])
            free_channel(self.channels[i]);
    loop_cancel(&self.flush);
    loop_close(&self.stream);
    text_free(&self.queue);
}

struct link_ends link_ends_of(int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        release_fd(&fd);
    return (struct link_ends){fd, copy, false};
}

static struct channel *open_channel(uint32_t purpose)
{
    for (unsigned number = !self.is_host; number < LINK_CHANNELS; number += 2) {
        if (!self.channels[number]) {
            send_frame(LINK_OPEN, (uint16_t)number, purpose, NULL);
            return add_channel((uint16_t)number, purpose);
        }
    }
    return NULL;
}

void link_open(uint32_t purpose, struct link_ends ends)
{
    struct channel *channel = open_channel(purpose);

    if (channel) {
        set_ends(channel, ends);
    } else {
        release_fd(&ends.source);
        release_fd(&ends.sink);
    }
}

bool link_await(uint32_t purpose, struct link_wait *wait)
{
    struct channel *channel = open_channel(purpose);

    if (channel) {
        channel->wait = wait;
        wait->number = channel->number;
    }
    return channel != NULL;
}

void link_attach(struct link_wait *wait, struct link_ends ends)
{
    self.channels[wait->number]->wait = NULL;
    set_ends(self.channels[wait->number], ends);
}

void link_finish(uint32_t purpose)
{
    for (size_t i = 0; i < LINK_CHANNELS; i++) {
        if (self.channels[i] && self.channels[i]->purpose == purpose) {
            self.channels[i]->last_bytes = LAST_BYTES;
            advance(self.channels[i]);
        }
    }
}

void link_note(uint16_t kind, const void *bytes, size_t length)
{
    send_frame(LINK_NOTE, kind, length, bytes);
}
