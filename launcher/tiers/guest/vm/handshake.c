/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/handshake.h"

#include <stdlib.h>

#include "base/loop.h"
#include "base/memory.h"
#include "base/ports.h"
#include "formats/net/packet.h"
#include "proto/vm_proto.h"
#include "tiers/vm/link.h"

enum {
    CLIENT_MS = 10000, /* after which an admitted client that has not connected has gone */
};

/* One address of the loopback. */
struct side {
    struct watch raw;
    struct address address;
    ports guarded;
};

struct held_syn {
    struct packet_syn syn;
    struct link_wait wait;
    struct timer expiry; /* it runs once the SYN is admitted */
};

static VEC(struct held_syn *) held_syns;

/* A raw socket that is bound gets only the packets for its address, and sends from there. */
static int open_raw(struct address address)
{
    union socket_address own;
    socklen_t length = address_to_socket(address, 0, &own);
    autoclose int fd =
        socket(own.any.sa_family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

    return fd >= 0 && bind(fd, &own.any, length) == 0 ? take_fd(&fd) : -1;
}

static void send_segment(struct packet_syn segment)
{
    union socket_address peer;
    socklen_t length = address_to_socket(segment.destination, 0, &peer);
    autoclose int fd = open_raw(segment.source);

    if (fd >= 0)
        sendto(fd, segment.header, segment.length, 0, &peer.any, length);
}

static void conclude(struct held_syn *held, int connection)
{
    link_attach(&held->wait, link_ends_of(connection));
    loop_cancel(&held->expiry);
    for (size_t i = 0; i < held_syns.count; i++)
        if (held_syns.items[i] == held)
            held_syns.items[i] = held_syns.items[--held_syns.count];
    free(held);
}

static void on_expiry(struct timer *timer)
{
    conclude(CONTAINER_OF(timer, struct held_syn, expiry), -1);
}

static void on_answer(struct link_wait *wait, bool is_open)
{
    struct held_syn *held = CONTAINER_OF(wait, struct held_syn, wait);

    send_segment(is_open ? packet_marked(&held->syn) : packet_reset(&held->syn));
    if (is_open)
        loop_after(&held->expiry, CLIENT_MS);
    else
        conclude(held, -1);
}

static struct held_syn *find(struct address client, uint16_t client_port, uint16_t port)
{
    vec_each (held, &held_syns) {
        const struct packet_syn *syn = &(*held)->syn;

        if (syn->source_port == client_port && syn->port == port &&
            address_equal(syn->source, client))
            return *held;
    }
    return NULL;
}

static void hold(const struct packet_syn *syn)
{
    struct held_syn *held = find(syn->source, syn->source_port, syn->port);

    if (held) {
        held->syn = *syn;
        if (held->expiry.next)
            send_segment(packet_marked(syn));
        return;
    }
    held = xcalloc(1, sizeof(*held));
    *held = (struct held_syn){*syn, {.answered = on_answer}, {.fire = on_expiry}};
    if (link_await(VM_PURPOSE(VM_LOOPBACK, syn->port), &held->wait)) {
        vec_push(&held_syns, held);
    } else {
        send_segment(packet_reset(syn));
        free(held);
    }
}

static void on_packet(struct watch *watch, uint32_t events)
{
    const struct side *side = CONTAINER_OF(watch, struct side, raw);
    enum packet_kind kind = address_is_v4(side->address) ? PACKET_TCP4 : PACKET_TCP6;
    uint8_t packet[PACKET_SIZE];
    union socket_address from = {.v6 = {0}};
    struct address source;
    struct packet_syn syn;
    ssize_t length =
        recvfrom(watch->fd, packet, sizeof(packet), 0, &from.any, &(socklen_t){sizeof(from)});

    (void)events;
    if (length > 0 && address_from_socket(&from.any, &source, NULL) &&
        packet_parse_syn(kind, packet, (size_t)length, source, side->address, &syn) &&
        ports_contain(&side->guarded, syn.port))
        hold(&syn);
}

void handshake_guard(int listener, struct address loopback, uint16_t port)
{
    static struct side sides[2];
    bool v4 = address_is_v4(loopback);
    struct side *side = &sides[v4];

    if (!side->raw.events) {
        side->address = loopback;
        side->raw = (struct watch){.fd = open_raw(loopback), .ready = on_packet};
        if (side->raw.fd < 0 ||
            !packet_filter_attach(side->raw.fd, v4 ? PACKET_FILTER_TCP4 : PACKET_FILTER_TCP6, NULL,
                                  0) ||
            !loop_watch(&side->raw, EPOLLIN)) {
            release_fd(&side->raw.fd);
            return;
        }
    }
    if (packet_filter_attach(listener, PACKET_FILTER_LISTENER, NULL, 0))
        ports_add(&side->guarded, (struct port_range){port, port});
}

bool handshake_join(int connection, uint16_t port, const union socket_address *peer)
{
    struct address client;
    uint16_t client_port;
    struct held_syn *held = address_from_socket(&peer->any, &client, &client_port)
                                ? find(client, client_port, port)
                                : NULL;

    if (held)
        conclude(held, connection);
    return held != NULL;
}
