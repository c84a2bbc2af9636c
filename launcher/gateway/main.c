/* SPDX-License-Identifier: MIT */
/* agentjail-gateway: serves the box's DNS and connections. See proto/gateway_proto.h. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/report.h"
#include "confine/helper.h"
#include "gateway/acceptor.h"
#include "gateway/cache.h"
#include "gateway/connection.h"
#include "gateway/overflow.h"
#include "gateway/parent.h"
#include "gateway/resolver.h"
#include "gateway/sniffer.h"

static bool finishing;
static bool out_of_time;

static void add_socket(enum gateway_socket kind, int fd)
{
    /* The box could take over the port of a listener that was lost, and answer for the server. */
    if (fd < 0)
        die("the gateway has no descriptor left for a socket");
    if (kind == GATEWAY_SOCKET_DNS_UDP)
        resolver_add_udp(fd);
    else if (kind == GATEWAY_SOCKET_DNS_TCP)
        resolver_add_tcp(fd);
    else if (kind == GATEWAY_SOCKET_LISTENER)
        connection_add_listener(fd);
    else if (kind <= GATEWAY_SOCKET_RAW_UDP6)
        sniffer_add(fd, kind);
}

static void on_message(const struct gateway_message *message, int fd)
{
    switch (message->type) {
    case GATEWAY_SOCKET:
        add_socket(message->detail, fd);
        break;
    case GATEWAY_CONNECTED:
        connection_connected(message, fd);
        break;
    case GATEWAY_FORGET:
        cache_forget();
        break;
    case GATEWAY_CUT:
        connection_cut(message->id);
        break;
    case GATEWAY_SERVER_RESET:
        connection_server_reset(message->id);
        break;
    case GATEWAY_HOST_ALLOWED:
        connection_host_allowed(message->id);
        break;
    case GATEWAY_FINISH:
        finishing = true;
        break;
    case GATEWAY_GIVE_UP:
        out_of_time = true;
        break;
    default:
        die("the gateway got a message of the unexpected type %d", message->type);
    }
}

static void turn(void)
{
    overflow_flush_all();
    parent_flush();
    loop_turn();
}

static void on_wake(struct timer *timer)
{
    (void)timer;
}

static bool has_work(void)
{
    return connection_any_open() || parent_awaits_answers();
}

/* Runs the loop until a turn starts with no work and finds no new work. */
static void finish(void)
{
    static struct timer wake = {.fire = on_wake};

    connection_finish_all();
    overflow_finish_all();
    for (bool settled = false; !settled && !out_of_time;) {
        bool idle = !has_work();

        if (idle)
            loop_after(&wake, acceptor_is_paused() ? 1 : 0);
        turn();
        settled = !acceptor_was_active() && idle && !has_work();
    }
    connection_cut_all();
    while (overflow_any_open())
        turn();
    for (parent_flush(); !parent_is_flushed(); parent_flush())
        loop_turn();
}

int main(void)
{
    int type;

    if (getsockopt(HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        die("agentjail-gateway is a part of agentjail, and is not run by hand");
    loop_init();
    acceptor_init();
    parent_open(HELPER_FD, on_message);
    confine_helper(overflow_init() ? &filter_crowded : &filter_gateway);

    parent_send(&(struct gateway_message){.type = GATEWAY_READY});
    while (!finishing) {
        connection_make_room();
        turn();
    }
    finish();
    /*
     * An exit closes the socket only after it has freed the memory, and the supervisor is waiting.
     */
    shutdown(HELPER_FD, SHUT_WR);
    _exit(0);
}
