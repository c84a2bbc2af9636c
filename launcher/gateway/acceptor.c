#include "gateway/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/report.h"
#include "gateway/endpoint.h"
#include "gateway/uplink.h"

enum {
    TAKES_PER_TURN = 16,
    REST_MS = 5,
};

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct in6_pktinfo)) + CMSG_SPACE(sizeof(struct in_pktinfo))];
};

static struct intake *resting;
static bool active;
static int reserve = -1;

static void wake_resting(struct timer *timer)
{
    while (resting && loop_watch(&resting->watch, EPOLLIN))
        resting = resting->next_resting;
    if (resting)
        loop_after(timer, REST_MS);
}

static void rest(struct intake *intake)
{
    static struct timer timer = {.fire = wake_resting};

    loop_watch(&intake->watch, 0);
    if (!resting)
        loop_after(&timer, REST_MS);
    intake->next_resting = resting;
    resting = intake;
}

static void on_ready(struct watch *watch, uint32_t events)
{
    struct intake *intake = CONTAINER_OF(watch, struct intake, watch);
    enum intake_result result = INTAKE_TOOK;

    (void)events;
    active = true;
    for (int i = 0; i < TAKES_PER_TURN && result == INTAKE_TOOK; i++)
        result = uplink_is_congested() ? INTAKE_LATER : intake->take(intake);
    if (result == INTAKE_LATER)
        rest(intake);
}

static bool fill_reserve(void)
{
    if (reserve < 0)
        reserve = fcntl(WIRE_FD, F_DUPFD_CLOEXEC, 0);
    return reserve >= 0;
}

void intake_init(void)
{
    if (!fill_reserve())
        die_errno("the gateway cannot set a descriptor aside");
}

void intake_add(int fd, enum wire_socket kind, enum intake_result (*take)(struct intake *intake))
{
    struct intake *intake = xcalloc(1, sizeof(*intake));

    *intake = (struct intake){.watch = {.fd = fd, .ready = on_ready}, .kind = kind, .take = take};
    if (!loop_watch(&intake->watch, EPOLLIN))
        die_errno("the gateway cannot watch a socket");
}

bool intake_was_active(void)
{
    bool was_active = active;

    active = resting != NULL;
    return was_active || active;
}

bool intake_is_resting(void)
{
    return resting != NULL;
}

static enum intake_result result_of_failure(void)
{
    return errno == EAGAIN ? INTAKE_EMPTY : INTAKE_LATER;
}

static enum intake_result accept_client(int listener, bool has_room, struct intake_client *client)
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
        uplink_refused(WIRE_REFUSED_TOO_MANY, client->address, client->port, NULL);
        end_reset_on_close(client->fd);
        release_fd(&client->fd);
    }
    return INTAKE_TOOK;
}

enum intake_result intake_accept(struct intake *intake, bool has_room, struct intake_client *client)
{
    enum intake_result result = accept_client(intake->watch.fd, has_room, client);

    if (result == INTAKE_LATER && errno == EMFILE) {
        release_fd(&reserve);
        result = accept_client(intake->watch.fd, false, client);
        fill_reserve();
    }
    return result;
}

void intake_want_destinations(int fd)
{
    union socket_address bound = {.v6 = {0}};
    socklen_t length = sizeof(bound);
    int on = 1;

    if (getsockname(fd, &bound.any, &length) < 0)
        die_errno("the gateway cannot identify a socket");
    bool v6 = bound.any.sa_family == AF_INET6;
    if (setsockopt(fd, v6 ? IPPROTO_IPV6 : IPPROTO_IP, v6 ? IPV6_RECVPKTINFO : IP_PKTINFO, &on,
                   sizeof(on)) < 0)
        die_errno("the gateway cannot learn where datagrams go");
    /* To IPv6, a local route does not make an address fit to send from. */
    if (v6 && setsockopt(fd, IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof(on)) < 0)
        die_errno("the gateway cannot answer from every address");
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

enum intake_result intake_receive(struct intake *intake, void *bytes, size_t size,
                                  struct intake_datagram *datagram)
{
    union control control;
    struct iovec data = {bytes, size};
    struct msghdr message = {.msg_name = &datagram->source, .msg_iov = &data, .msg_iovlen = 1};

    message.msg_namelen = sizeof(datagram->source);
    message.msg_control = &control;
    message.msg_controllen = sizeof(control);
    ssize_t length = recvmsg(intake->watch.fd, &message, MSG_TRUNC);
    if (length < 0)
        return result_of_failure();
    datagram->length = (size_t)length;
    datagram->destination = destination_of(&message);
    return INTAKE_TOOK;
}

void intake_reply(struct intake *intake, const struct intake_datagram *datagram, const void *bytes,
                  size_t length)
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
    sendmsg(intake->watch.fd, &message, MSG_NOSIGNAL);
}
