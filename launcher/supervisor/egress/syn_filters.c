/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/syn_filters.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/loop.h"
#include "base/packet_filter.h"
#include "base/ports.h"
#include "base/report.h"
#include "supervisor/events/emit.h"

enum {
    MAX_LISTENERS = 16, /* whose filter can change; the SYNs of the others always wait */
    BUSY_SYNS = 32,     /* within BUSY_MS */
    BUSY_MS = 1000,
    BYPASS_MS = 2000,
    RAW_BUFFER = 4 << 20, /* a SYN that finds no room waits a second for its retransmission */
};

struct recent {
    struct packet_bypass to;
    uint64_t since;
    unsigned count;
};

static struct {
    int fd;
    enum packet_filter filter;
} raw[2];
static size_t raw_count;
static int listeners[MAX_LISTENERS];
static size_t listener_count;
static ports fixed; /* the ports of the listeners that are not kept */
static struct packet_bypass bypasses[PACKET_MAX_BYPASSES];
static size_t bypass_count;

static void attach(int fd, enum packet_filter filter)
{
    if (!packet_filter_attach(fd, filter, bypasses, bypass_count))
        event_trouble("closed ports may look open in the box: cannot set a socket filter: %s",
                      strerror(errno));
}

static void filter_listeners(void)
{
    for (size_t i = 0; i < listener_count; i++)
        attach(listeners[i], PACKET_FILTER_LISTENER);
}

static void filter_raw(void)
{
    for (size_t i = 0; i < raw_count; i++)
        attach(raw[i].fd, raw[i].filter);
}

/* The order is such that a listener never drops a SYN that the raw sockets ignore. */
static void end_bypasses(struct timer *timer)
{
    (void)timer;
    if (bypass_count == 0)
        return;
    bypass_count = 0;
    filter_raw();
    filter_listeners();
}

static void add_listener(int fd)
{
    int copy = listener_count < MAX_LISTENERS ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    union socket_address own = {.v6 = {0}};
    struct address address;
    uint16_t port;

    end_bypasses(NULL);
    if (copy >= 0)
        listeners[listener_count++] = copy;
    else if (getsockname(fd, &own.any, &(socklen_t){sizeof(own)}) == 0 &&
             address_from_socket(&own.any, &address, &port))
        ports_add(&fixed, (struct port_range){port, port});
    attach(fd, PACKET_FILTER_LISTENER);
}

void syn_filters_add(enum gateway_socket kind, int fd)
{
    if (kind == GATEWAY_SOCKET_LISTENER) {
        add_listener(fd);
    } else if (kind == GATEWAY_SOCKET_RAW_TCP4 || kind == GATEWAY_SOCKET_RAW_TCP6) {
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){RAW_BUFFER}, sizeof(int));
        raw[raw_count].filter =
            kind == GATEWAY_SOCKET_RAW_TCP4 ? PACKET_FILTER_TCP4 : PACKET_FILTER_TCP6;
        raw[raw_count].fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (raw[raw_count++].fd < 0)
            die_with_fix(error_of("there is no room for the box's sockets"), "raise `ulimit -n`");
    }
}

static struct recent *recent_for(struct address address, uint16_t port)
{
    static struct recent recents[PACKET_MAX_BYPASSES];
    static size_t oldest;

    for (size_t i = 0; i < ARRAY_LEN(recents); i++)
        if (recents[i].to.port == port && address_equal(recents[i].to.address, address))
            return &recents[i];
    struct recent *recent = &recents[oldest++ % ARRAY_LEN(recents)];
    *recent = (struct recent){.to = {address, port}};
    return recent;
}

void syn_filters_note_open(struct address address, uint16_t port)
{
    static struct timer end = {.fire = end_bypasses};
    struct recent *recent = recent_for(address, port);
    uint64_t now = loop_now();

    if (now - recent->since > BUSY_MS) {
        recent->since = now;
        recent->count = 0;
    }
    if (++recent->count != BUSY_SYNS || bypass_count == PACKET_MAX_BYPASSES ||
        ports_contain(&fixed, port))
        return;
    if (bypass_count == 0)
        loop_after(&end, BYPASS_MS);
    bypasses[bypass_count++] = recent->to;
    filter_listeners();
    filter_raw();
}
