/* SPDX-License-Identifier: MIT */
/* agentjail-proxy-client: talks to the user's proxy. See proto/proxy_client_proto.h. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "base/report.h"
#include "inspector/anchors.h"
#include "inspector/startup.h"
#include "proto/msgq.h"
#include "proxy_client/leg.h"

static bool on_datagram(struct msgq *from, const char *bytes, size_t length, struct fdpass_fds *fds)
{
    struct proxy_client_message message;

    (void)from;
    if (length != sizeof(message))
        return false;
    memcpy(&message, bytes, length);
    if (message.type == PROXY_CLIENT_TRUST && fds->count == 1)
        anchors_use(take_fd(&fds->fds[0]));
    else if (message.type == PROXY_CLIENT_OPEN)
        leg_open(&message, fds);
    else if (message.type == PROXY_CLIENT_CUT)
        leg_cut(message.id);
    else if (message.type == PROXY_CLIENT_FINISH)
        leg_finish_all();
    else
        return false;
    return true;
}

static void on_end(struct msgq *closed)
{
    (void)closed;
    _exit(0);
}

static struct msgq queue = {.received = on_datagram, .ended = on_end};

static void tell_supervisor(const struct proxy_client_message *message)
{
    msgq_send(&queue, message, sizeof(*message), NULL);
}

int main(void)
{
    int type;

    if (getsockopt(HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        die("agentjail-proxy-client is a part of agentjail, and is not run by hand");
    loop_init();
    if (!msgq_open(&queue, HELPER_FD))
        die_errno("the proxy client cannot watch its socket");
    leg_init(tell_supervisor);
    startup_confine("the proxy client");
    for (;;)
        loop_turn();
}
