/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/proxy_link.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/ids.h"
#include "base/process.h"
#include "host/install.h"
#include "proto/msgq.h"
#include "supervisor/egress/drain.h"
#include "supervisor/inspect/inspect.h"

#define PROGRAM "agentjail-proxy-client"

static pid_t helper;
static struct msgq queue;
static struct ids legs;
static struct proxy_leg forgotten; /* holds an id until its CLOSED has come */
static bool has_certificates;
static bool draining;

static void send_plain(enum proxy_client_type type, uint32_t id, struct fdpass_fds *fds)
{
    struct proxy_client_message message = {.type = type, .id = id};

    msgq_send(&queue, &message, sizeof(message), fds);
}

static bool serve(const struct proxy_client_message *message)
{
    struct proxy_leg *leg = ids_owner(&legs, message->id);

    if (message->type == PROXY_CLIENT_PROGRESS) {
        drain_progress();
        return true;
    }
    if (!leg || message->type < PROXY_CLIENT_READY || message->type > PROXY_CLIENT_CLOSED)
        return false;
    if (message->type == PROXY_CLIENT_CLOSED) {
        ids_release(&legs, message->id);
        leg->is_open = false;
    }
    if (leg != &forgotten)
        leg->heard(leg, message);
    return true;
}

static bool on_datagram(struct msgq *from, const char *bytes, size_t length, struct fdpass_fds *fds)
{
    struct proxy_client_message message;

    (void)from;
    (void)fds;
    if (length != sizeof(message))
        return false;
    memcpy(&message, bytes, length);
    message.text[sizeof(message.text) - 1] = '\0';
    return serve(&message);
}

void proxy_link_finish(void)
{
    if (helper <= 0)
        return;
    msgq_close(&queue);
    kill(helper, SIGKILL);
    process_wait(helper);
    helper = 0;
    has_certificates = false;
    for (uint32_t id = 0; id < legs.owners.count; id++)
        serve(&(struct proxy_client_message){.type = PROXY_CLIENT_CLOSED,
                                             .flags = PROXY_CLIENT_LOST,
                                             .id = id,
                                             .text = PROGRAM " has ended"});
}

static void on_end(struct msgq *closed)
{
    (void)closed;
    proxy_link_finish();
}

static bool start(void)
{
    autoclose int program = install_try_helper(PROGRAM);
    int ends[2];

    if (program < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    autoclose int theirs = ends[1];
    queue = (struct msgq){.received = on_datagram, .ended = on_end};
    if (msgq_open(&queue, ends[0]))
        helper = child_start_helper(program, (const char *[]){PROGRAM, NULL}, theirs);
    if (helper <= 0)
        msgq_close(&queue);
    else if (draining)
        proxy_link_drain();
    return helper > 0;
}

static bool send_certificates(void)
{
    int file = inspect_open_anchors();

    has_certificates = file >= 0;
    if (has_certificates)
        send_plain(PROXY_CLIENT_TRUST, 0, &(struct fdpass_fds){{file}, 1});
    return has_certificates;
}

int proxy_link_open(struct proxy_leg *leg, struct proxy_client_message *order, int proxy)
{
    autoclose int theirs = proxy;
    int ends[2];

    if ((helper <= 0 && !start()) ||
        ((order->flags & PROXY_CLIENT_TLS) && !has_certificates && !send_certificates()) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    order->type = PROXY_CLIENT_OPEN;
    order->id = leg->id = ids_take(&legs, leg);
    leg->is_open = true;
    msgq_send(&queue, order, sizeof(*order), &(struct fdpass_fds){{ends[1], take_fd(&theirs)}, 2});
    return ends[0];
}

void proxy_link_cut(const struct proxy_leg *leg)
{
    if (leg->is_open)
        send_plain(PROXY_CLIENT_CUT, leg->id, NULL);
}

void proxy_link_forget(struct proxy_leg *leg)
{
    proxy_link_cut(leg);
    if (leg->is_open)
        legs.owners.items[leg->id] = &forgotten;
    leg->is_open = false;
}

void proxy_link_drain(void)
{
    draining = true;
    if (helper > 0)
        send_plain(PROXY_CLIENT_FINISH, 0, NULL);
}

bool proxy_link_any_open(void)
{
    return ids_in_use(&legs) > 0;
}

void proxy_link_cut_all(void)
{
    for (uint32_t id = 0; id < legs.owners.count; id++)
        if (ids_owner(&legs, id))
            send_plain(PROXY_CLIENT_CUT, id, NULL);
}
