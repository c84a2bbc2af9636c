/* SPDX-License-Identifier: MIT */
#include "gateway/resolver.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/net/dns.h"
#include "gateway/acceptor.h"
#include "gateway/cache.h"
#include "gateway/parent.h"

enum {
    MAX_DATAGRAM_LOOKUPS = 256,
    MAX_STREAMS = 128,
    STREAM_QUERY_MS = 10000,
    STREAM_GRACE_MS = 250, /* after which a silent client makes way for a new one */
    MAX_STREAM_QUERIES = 4096,
    LENGTH_SIZE = 2,
};

struct lookup {
    struct parent_question question;
    struct dns_query query;
    bool over_tcp;
    void (*reply)(struct lookup *lookup, const uint8_t *bytes, size_t length);
};

struct datagram_lookup {
    struct lookup lookup;
    struct acceptor *socket;
    struct acceptor_datagram datagram;
};

/* A TCP client has one lookup at a time, and is neither watched nor timed during it. */
struct tcp_client {
    struct lookup lookup;
    struct watch watch;
    struct timer deadline;
    struct tcp_client **slot; /* in `streams` */
    uint64_t idle_since;
    unsigned queries;
    size_t have;
    uint8_t bytes[LENGTH_SIZE + DNS_QUERY_LIMIT];
};

static size_t datagram_lookups;
static struct tcp_client *streams[MAX_STREAMS];

static void reply_with(struct lookup *lookup, const struct dns_answer *answer)
{
    uint8_t bytes[DNS_REPLY_LIMIT];

    lookup->reply(lookup, bytes, dns_reply(&lookup->query, answer, bytes));
}

static void reply_from_message(struct lookup *lookup, const struct gateway_message *message)
{
    struct dns_answer answer = {.code = DNS_NOERROR, .v4 = message->address};
    int slot = address_slot(message->address);

    if (message->status == GATEWAY_WITHHELD) {
        answer.is_lame = true;
    } else if (message->status != GATEWAY_OK) {
        answer.code = message->status == GATEWAY_DENIED ? DNS_NXDOMAIN : DNS_SERVFAIL;
    } else {
        answer.has_v4 = message->type == GATEWAY_ANSWER;
        answer.has_v6 = message->detail == 1 && slot >= 0;
        answer.v6 = address_of_slot((unsigned)slot, AF_INET6);
    }
    reply_with(lookup, &answer);
}

static void reply_from_file(struct lookup *lookup, int fd)
{
    static uint8_t theirs[DNS_LONGEST_RECORDS];
    static uint8_t bytes[DNS_RECORDS_REPLY_LIMIT];
    ssize_t length = read(fd, theirs, sizeof(theirs));
    size_t limit = lookup->over_tcp ? sizeof(bytes) : lookup->query.datagram_limit;

    lookup->reply(lookup, bytes,
                  dns_reply_with_records(&lookup->query, theirs, length < 0 ? 0 : (size_t)length,
                                         limit, bytes));
}

/* The supervisor's answer is the same for every other type. */
static bool can_be_cached(const struct dns_query *query)
{
    return query->is_hostname && query->type != DNS_TYPE_SRV && query->type != DNS_TYPE_TXT;
}

static void compose(struct parent_question *question, struct gateway_message *message)
{
    const struct dns_query *query = &CONTAINER_OF(question, struct lookup, question)->query;

    message->type = GATEWAY_LOOKUP;
    message->detail = !query->is_hostname;
    message->port = query->type;
    string_copy(message->name, sizeof(message->name), query->name);
}

static void on_answer(struct parent_question *question, const struct gateway_message *message)
{
    struct lookup *lookup = CONTAINER_OF(question, struct lookup, question);

    if (can_be_cached(&lookup->query))
        cache_put_answer(lookup->query.name, message);
    if (question->file >= 0)
        reply_from_file(lookup, question->file);
    else
        reply_from_message(lookup, message);
}

/* Calls the lookup's `reply` once, now or later. */
static void look_up(struct lookup *lookup)
{
    const struct gateway_message *known =
        can_be_cached(&lookup->query) ? cache_answer(lookup->query.name) : NULL;
    struct dns_answer answer;

    if (dns_answer_locally(&lookup->query, &answer)) {
        reply_with(lookup, &answer);
    } else if (known) {
        reply_from_message(lookup, known);
    } else {
        lookup->question = (struct parent_question){.compose = compose, .answered = on_answer};
        parent_ask(&lookup->question);
    }
}

static void reply_to_datagram(struct lookup *lookup, const uint8_t *bytes, size_t length)
{
    struct datagram_lookup *pending = CONTAINER_OF(lookup, struct datagram_lookup, lookup);

    acceptor_reply(pending->socket, &pending->datagram, bytes, length);
    datagram_lookups--;
    free(pending);
}

static enum acceptor_result take_datagram(struct acceptor *acceptor)
{
    uint8_t bytes[DNS_QUERY_LIMIT];
    struct datagram_lookup parsed = {.lookup.reply = reply_to_datagram, .socket = acceptor};

    if (datagram_lookups >= MAX_DATAGRAM_LOOKUPS)
        return ACCEPTOR_LATER;
    enum acceptor_result result =
        acceptor_receive(acceptor, bytes, sizeof(bytes), &parsed.datagram);
    if (result == ACCEPTOR_TOOK && parsed.datagram.length <= sizeof(bytes) &&
        dns_parse(bytes, parsed.datagram.length, &parsed.lookup.query)) {
        struct datagram_lookup *pending = xcalloc(1, sizeof(*pending));

        *pending = parsed;
        datagram_lookups++;
        look_up(&pending->lookup);
    }
    return result;
}

void resolver_add_udp(int fd)
{
    acceptor_add(fd, GATEWAY_SOCKET_DNS_UDP, take_datagram);
}

static void close_stream(struct tcp_client *stream)
{
    loop_cancel(&stream->deadline);
    loop_close_unshared(&stream->watch);
    *stream->slot = NULL;
    free(stream);
}

static void on_stream_deadline(struct timer *timer)
{
    close_stream(CONTAINER_OF(timer, struct tcp_client, deadline));
}

static void await_query(struct tcp_client *stream)
{
    stream->have = 0;
    stream->idle_since = loop_now();
    loop_after(&stream->deadline, STREAM_QUERY_MS);
    if (stream->queries++ == MAX_STREAM_QUERIES || !loop_watch(&stream->watch, EPOLLIN))
        close_stream(stream);
}

static void reply_to_stream(struct lookup *lookup, const uint8_t *bytes, size_t length)
{
    struct tcp_client *stream = CONTAINER_OF(lookup, struct tcp_client, lookup);
    uint8_t prefix[LENGTH_SIZE] = {(uint8_t)(length >> 8), (uint8_t)length};
    struct iovec parts[] = {{prefix, sizeof(prefix)}, {(void *)bytes, length}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};

    /* Only a client that has left thousands of replies unread has no room for this one. */
    if (sendmsg(stream->watch.fd, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof(prefix) + length) &&
        lookup->query.fault != DNS_FORMERR)
        await_query(stream);
    else
        close_stream(stream);
}

static size_t wanted(const struct tcp_client *stream)
{
    if (stream->have < LENGTH_SIZE)
        return LENGTH_SIZE;
    return LENGTH_SIZE + (size_t)(stream->bytes[0] << 8 | stream->bytes[1]);
}

enum progress {
    QUERY_WHOLE,
    QUERY_PARTIAL,
    QUERY_NEVER,
};

static enum progress read_query(struct tcp_client *stream)
{
    while (stream->have < wanted(stream)) {
        if (wanted(stream) > sizeof(stream->bytes))
            return QUERY_NEVER;
        ssize_t count =
            recv(stream->watch.fd, stream->bytes + stream->have, wanted(stream) - stream->have, 0);
        if (count <= 0)
            return count < 0 && errno == EAGAIN ? QUERY_PARTIAL : QUERY_NEVER;
        stream->have += (size_t)count;
    }
    if (!dns_parse(stream->bytes + LENGTH_SIZE, stream->have - LENGTH_SIZE, &stream->lookup.query))
        return QUERY_NEVER;
    return QUERY_WHOLE;
}

static void on_stream_ready(struct watch *watch, uint32_t events)
{
    struct tcp_client *stream = CONTAINER_OF(watch, struct tcp_client, watch);

    (void)events;
    switch (read_query(stream)) {
    case QUERY_WHOLE:
        loop_cancel(&stream->deadline);
        loop_watch(watch, 0);
        look_up(&stream->lookup);
        break;
    case QUERY_PARTIAL:
        break;
    case QUERY_NEVER:
        close_stream(stream);
        break;
    }
}

/* Returns a free slot, or else that of the client that has been idle longest, or NULL. */
static struct tcp_client **find_slot(void)
{
    struct tcp_client **oldest = NULL;

    for (struct tcp_client **slot = streams; slot < streams + MAX_STREAMS; slot++) {
        if (!*slot)
            return slot;
        if ((*slot)->watch.events && (*slot)->idle_since + STREAM_GRACE_MS <= loop_now() &&
            (!oldest || (*slot)->idle_since < (*oldest)->idle_since))
            oldest = slot;
    }
    return oldest;
}

static enum acceptor_result take_stream(struct acceptor *acceptor)
{
    struct acceptor_client client;
    struct tcp_client **slot = find_slot();

    if (!slot)
        return ACCEPTOR_LATER;
    enum acceptor_result result = acceptor_accept(acceptor, true, &client);
    if (client.fd >= 0) {
        struct tcp_client *stream = xcalloc(1, sizeof(*stream));

        stream->lookup.reply = reply_to_stream;
        stream->lookup.over_tcp = true;
        stream->watch = (struct watch){.fd = client.fd, .ready = on_stream_ready};
        stream->deadline.fire = on_stream_deadline;
        if (*slot)
            close_stream(*slot);
        *slot = stream;
        stream->slot = slot;
        await_query(stream);
    }
    return result;
}

void resolver_add_tcp(int fd)
{
    acceptor_add(fd, GATEWAY_SOCKET_DNS_TCP, take_stream);
}
