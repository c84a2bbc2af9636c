/* SPDX-License-Identifier: MIT */
#include "gateway/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/process.h"
#include "base/relay/endpoint.h"
#include "base/report.h"
#include "gateway/parent.h"

enum {
    TAKES_PER_TURN = 16,
    PAUSE_MS = 5,
};

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct in6_pktinfo)) + CMSG_SPACE(sizeof(struct in_pktinfo))];
};

static struct acceptor *paused;
static bool active;
static int reserve = -1;

static void resume_paused(struct timer *timer)
{
    while (paused && loop_watch(&paused->watch, EPOLLIN))
        paused = paused->next_paused;
    if (paused)
        loop_after(timer, PAUSE_MS);
}

static void pause_socket(struct acceptor *acceptor)
{
    static struct timer timer = {.fire = resume_paused};

    loop_watch(&acceptor->watch, 0);
    if (!paused)
        loop_after(&timer, PAUSE_MS);
    acceptor->next_paused = paused;
    paused = acceptor;
}

static void on_ready(struct watch *watch, uint32_t events)
{
    struct acceptor *acceptor = CONTAINER_OF(watch, struct acceptor, watch);
    enum acceptor_result result = ACCEPTOR_TOOK;

    (void)events;
    active = true;
    for (int i = 0; i < TAKES_PER_TURN && result == ACCEPTOR_TOOK; i++)
        result = parent_is_congested() ? ACCEPTOR_LATER : acceptor->take(acceptor);
    if (result == ACCEPTOR_LATER)
        pause_socket(acceptor);
}

static bool fill_reserve(void)
{
    if (reserve < 0)
        reserve = fcntl(HELPER_FD, F_DUPFD_CLOEXEC, 0);
    return reserve >= 0;
}

void acceptor_init(void)
{
    if (!fill_reserve())
        die_errno("the gateway cannot set a descriptor aside");
}

void acceptor_add(int fd, enum gateway_socket kind,
                  enum acceptor_result (*take)(struct acceptor *acceptor))
{
    struct acceptor *acceptor = xcalloc(1, sizeof(*acceptor));

    *acceptor =
        (struct acceptor){.watch = {.fd = fd, .ready = on_ready}, .kind = kind, .take = take};
    if (!loop_watch(&acceptor->watch, EPOLLIN))
        die_errno("the gateway cannot watch a socket");
}

bool acceptor_was_active(void)
{
    bool was_active = active;

    active = paused != NULL;
    return was_active || active;
}

bool acceptor_is_paused(void)
{
    return paused != NULL;
}

static enum acceptor_result result_of_failure(void)
{
    return errno == EAGAIN ? ACCEPTOR_EMPTY : ACCEPTOR_LATER;
}

static enum acceptor_result accept_client(int listener, bool has_room,
                                          struct acceptor_client *client)
{
    union socket_address dialled = {.v6 = {0}};
    socklen_t length = sizeof(dialled);

    client->fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client->fd < 0)
        return result_of_failure();
    if (getsockname(client->fd, &dialled.any, &length) < 0 ||
        !address_from_socket(&dialled.any, &client->address, &client->port)) {
        release_fd(&client->fd);
    } else if (!has_room) {
        parent_refused(GATEWAY_REFUSED_TOO_MANY, client->address, client->port, NULL);
        endpoint_reset_on_close(client->fd);
        release_fd(&client->fd);
    }
    return ACCEPTOR_TOOK;
}

enum acceptor_result acceptor_accept(struct acceptor *acceptor, bool has_room,
                                     struct acceptor_client *client)
{
    enum acceptor_result result = accept_client(acceptor->watch.fd, has_room, client);

    if (result == ACCEPTOR_LATER && errno == EMFILE) {
        release_fd(&reserve);
        result = accept_client(acceptor->watch.fd, false, client);
        fill_reserve();
    }
    return result;
}

static struct address destination_of(struct msghdr *message)
{
    struct address address = {{0}};

    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
        if (item->cmsg_level == IPPROTO_IPV6 && item->cmsg_type == IPV6_PKTINFO)
            memcpy(&address, CMSG_DATA(item) + offsetof(struct in6_pktinfo, ipi6_addr),
                   sizeof(address));
        else if (item->cmsg_level == IPPROTO_IP && item->cmsg_type == IP_PKTINFO)
            address = address_from_v4(CMSG_DATA(item) + offsetof(struct in_pktinfo, ipi_addr));
    }
    return address;
}

enum acceptor_result acceptor_receive(struct acceptor *acceptor, void *bytes, size_t size,
                                      struct acceptor_datagram *datagram)
{
    union control control;
    struct iovec data = {bytes, size};
    struct msghdr message = {.msg_name = &datagram->source, .msg_iov = &data, .msg_iovlen = 1};

    message.msg_namelen = sizeof(datagram->source);
    message.msg_control = &control;
    message.msg_controllen = sizeof(control);
    ssize_t length = recvmsg(acceptor->watch.fd, &message, MSG_TRUNC);
    if (length < 0)
        return result_of_failure();
    datagram->length = (size_t)length;
    datagram->destination = destination_of(&message);
    return ACCEPTOR_TOOK;
}

void acceptor_reply(struct acceptor *acceptor, const struct acceptor_datagram *datagram,
                    const void *bytes, size_t length)
{
    bool v6 = datagram->source.any.sa_family == AF_INET6;
    size_t size = v6 ? sizeof(struct in6_pktinfo) : sizeof(struct in_pktinfo);
    union control control = {.space = {0}};
    char *info = control.space + CMSG_LEN(0);
    struct iovec data = {(void *)bytes, length};
    struct msghdr message = {.msg_name = (void *)&datagram->source, .msg_iov = &data};

    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = v6 ? IPPROTO_IPV6 : IPPROTO_IP;
    control.header.cmsg_type = v6 ? IPV6_PKTINFO : IP_PKTINFO;
    if (v6)
        memcpy(info + offsetof(struct in6_pktinfo, ipi6_addr), datagram->destination.bytes, 16);
    else
        memcpy(info + offsetof(struct in_pktinfo, ipi_spec_dst), datagram->destination.bytes + 12,
               4);
    message.msg_namelen = v6 ? sizeof(datagram->source.v6) : sizeof(datagram->source.v4);
    message.msg_iovlen = 1;
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(size);
    sendmsg(acceptor->watch.fd, &message, MSG_NOSIGNAL);
}
