/* SPDX-License-Identifier: MIT */
#include "gateway/handshake.h"

#include <stdlib.h>

#include "base/memory.h"
#include "gateway/parent.h"

enum {
    /* Past either, a SYN is admitted, and a closed port resets the connection later. */
    MAX_PROBES = GATEWAY_MAX_QUESTIONS / 2,
    MAX_HELD = 4096,
    /*
     * A client that has waited a while tries its other family too, and drops the attempt that
     * loses. This gives it time to do so before that attempt makes a second connection.
     */
    OTHER_FAMILY_MS = 100,
};

struct held_syn {
    struct packet_syn syn;
    struct acceptor *socket;
    struct timer delay;
};

/* The SYNs that wait for one answer. The first of them gave the question. */
struct probe {
    struct parent_question question;
    VEC(struct held_syn *) held;
};

static VEC(struct probe *) probes;
static size_t held_count;

static void send_segment(struct acceptor *socket, const struct packet_syn *segment)
{
    struct acceptor_datagram reply_to = {.destination = segment->source};

    address_to_socket(segment->destination, 0, &reply_to.source);
    acceptor_reply(socket, &reply_to, segment->header, segment->length);
}

static void admit(struct acceptor *socket, const struct packet_syn *syn)
{
    struct packet_syn marked = packet_marked(syn);

    send_segment(socket, &marked);
}

static void release(struct held_syn *held)
{
    held_count--;
    free(held);
}

static void on_delay(struct timer *timer)
{
    struct held_syn *held = CONTAINER_OF(timer, struct held_syn, delay);

    admit(held->socket, &held->syn);
    release(held);
}

static void compose(struct parent_question *question, struct gateway_message *message)
{
    const struct probe *probe = CONTAINER_OF(question, struct probe, question);

    message->type = GATEWAY_PROBE;
    message->address = probe->held.items[0]->syn.destination;
    message->port = probe->held.items[0]->syn.port;
}

static void on_answer(struct parent_question *question, const struct gateway_message *answer)
{
    struct probe *probe = CONTAINER_OF(question, struct probe, question);
    const struct acceptor *first_socket = probe->held.items[0]->socket;

    vec_each (item, &probe->held) {
        struct held_syn *held = *item;

        if (answer->detail == GATEWAY_PORT_OPEN && held->socket != first_socket) {
            loop_after(&held->delay, OTHER_FAMILY_MS);
            continue;
        }
        if (answer->detail == GATEWAY_PORT_OPEN) {
            admit(held->socket, &held->syn);
        } else if (answer->detail == GATEWAY_PORT_CLOSED) {
            struct packet_syn reset = packet_reset(&held->syn);
            send_segment(held->socket, &reset);
        }
        release(held);
    }
    for (size_t i = 0; i < probes.count; i++)
        if (probes.items[i] == probe)
            probes.items[i] = probes.items[--probes.count];
    free(probe->held.items);
    free(probe);
}

/* A name's two addresses lead to the same server, as do those of localhost. */
static struct address as_v4(struct address address)
{
    int slot = address_slot(address);

    if (address_equal(address, (struct address){.bytes[15] = 1}))
        return address_from_v4("\x7f\0\0\1");
    return slot >= ADDRESS_SLOT_FIRST_NAME ? address_of_slot((unsigned)slot, AF_INET) : address;
}

static struct probe *probe_for(const struct packet_syn *syn)
{
    struct address server = as_v4(syn->destination);

    vec_each (probe, &probes) {
        const struct packet_syn *first = &(*probe)->held.items[0]->syn;

        if (first->port == syn->port && address_equal(as_v4(first->destination), server))
            return *probe;
    }
    return NULL;
}

/* A client repeats its SYN while it waits. */
static bool replace(struct probe *probe, const struct packet_syn *syn)
{
    vec_each (held, &probe->held) {
        if ((*held)->syn.source_port == syn->source_port &&
            address_equal((*held)->syn.source, syn->source)) {
            (*held)->syn = *syn;
            return true;
        }
    }
    return false;
}

void handshake_hold(struct acceptor *from, const struct packet_syn *syn)
{
    struct probe *probe = probe_for(syn);

    if (probe && replace(probe, syn))
        return;
    if (held_count == MAX_HELD || (!probe && probes.count == MAX_PROBES)) {
        admit(from, syn);
        return;
    }
    struct held_syn *held = xcalloc(1, sizeof(*held));
    *held = (struct held_syn){*syn, from, {.fire = on_delay}};
    held_count++;
    if (probe) {
        vec_push(&probe->held, held);
        return;
    }
    probe = xcalloc(1, sizeof(*probe));
    probe->question = (struct parent_question){.compose = compose, .answered = on_answer};
    vec_push(&probe->held, held);
    vec_push(&probes, probe);
    parent_ask(&probe->question);
}
