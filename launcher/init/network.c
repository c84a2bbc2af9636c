/* SPDX-License-Identifier: MIT */
#include "init/network.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/packet_filter.h"
#include "base/report.h"
#include "host/diagnose.h"

enum {
    LOOPBACK_INDEX = 1,
    SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
};

struct netlink_request {
    struct nlmsghdr header;
    char body[128];
};

static void append(struct netlink_request *request, const void *bytes, size_t length)
{
    memcpy(request->body + request->header.nlmsg_len - NLMSG_HDRLEN, bytes, length);
    request->header.nlmsg_len += NLMSG_ALIGN(length);
}

static struct netlink_request begin(uint16_t type, uint16_t flags, const void *body, size_t length)
{
    struct netlink_request request = {
        .header = {NLMSG_HDRLEN, type, NLM_F_REQUEST | NLM_F_ACK | flags, 0, 0}};

    append(&request, body, length);
    return request;
}

static void add_attribute(struct netlink_request *request, uint16_t type, const void *bytes,
                          size_t length)
{
    append(request, &(struct rtattr){RTA_LENGTH(length), type}, sizeof(struct rtattr));
    append(request, bytes, length);
}

static bool submit(int netlink, const struct netlink_request *request)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply;

    if (send(netlink, request, request->header.nlmsg_len, 0) < 0 ||
        recv(netlink, &reply, sizeof(reply), 0) < (ssize_t)sizeof(reply))
        return false;
    errno = -reply.outcome.error;
    return errno == 0;
}

static bool raise_loopback(int netlink)
{
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    struct netlink_request request = begin(RTM_NEWLINK, 0, &link, sizeof(link));

    return submit(netlink, &request);
}

/* Without an address outside loopback, getaddrinfo() with AI_ADDRCONFIG finds nothing. */
static bool claim_everything(int netlink, uint8_t family)
{
    struct address own = address_of_slot(ADDRESS_SLOT_BOX, family);
    size_t size = family == AF_INET ? 4 : sizeof(own);
    const uint8_t *bytes = own.bytes + sizeof(own) - size;
    struct ifaddrmsg address = {family, (uint8_t)(size * 8), IFA_F_NODAD, RT_SCOPE_UNIVERSE,
                                LOOPBACK_INDEX};
    struct rtmsg route = {.rtm_family = family,
                          .rtm_table = RT_TABLE_LOCAL,
                          .rtm_protocol = RTPROT_BOOT,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    struct netlink_request add_address =
        begin(RTM_NEWADDR, NLM_F_CREATE, &address, sizeof(address));
    struct netlink_request add_route = begin(RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof(route));

    add_attribute(&add_address, IFA_LOCAL, bytes, size);
    add_attribute(&add_route, RTA_OIF, &(int){LOOPBACK_INDEX}, sizeof(int));
    /* Without this, IPv4 would use the destination as the source address too. */
    if (family == AF_INET)
        add_attribute(&add_route, RTA_PREFSRC, bytes, size);
    return submit(netlink, &add_address) && submit(netlink, &add_route);
}

int network_socket(int family, int type)
{
    autoclose int fd = socket(family, type | SOCKET_FLAGS, 0);

    /* IPv6 does not count a local route as an address that may be bound. */
    if (fd < 0 || (family == AF_INET6 &&
                   (setsockopt(fd, IPPROTO_IPV6, IPV6_FREEBIND, &(int){1}, sizeof(int)) < 0 ||
                    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) < 0)))
        return -1;
    return take_fd(&fd);
}

static bool turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

bool network_listen(int fd)
{
    /* The host's default may be BBR, whose pacing only slows a loopback. Anyone may choose Reno. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
    /* Accepted sockets inherit these. OOBINLINE keeps an urgent byte from passing unchecked. */
    return turn_on(fd, IPPROTO_TCP, TCP_NODELAY) && turn_on(fd, SOL_SOCKET, SO_OOBINLINE) &&
           listen(fd, SOMAXCONN) == 0;
}

static bool report_destinations(int fd, int family)
{
    return family == AF_INET6 ? turn_on(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO)
                              : turn_on(fd, IPPROTO_IP, IP_PKTINFO);
}

static int serve_dns(int family, int type)
{
    union socket_address any;
    socklen_t length = address_to_socket(
        family == AF_INET ? address_from_v4("\0\0\0") : (struct address){{0}}, DNS_PORT, &any);
    int fd = network_socket(family, type);

    if (fd < 0 || bind(fd, &any.any, length) < 0 ||
        (type == SOCK_STREAM ? listen(fd, SOMAXCONN) < 0 : !report_destinations(fd, family)))
        die_errno("cannot open the box's DNS port");
    return fd;
}

static int open_raw(enum packet_filter filter, int family, int protocol)
{
    int fd = socket(family, SOCK_RAW | SOCKET_FLAGS, protocol);

    if (fd < 0 || !packet_filter_attach(fd, filter, NULL, 0) ||
        (family == AF_INET6 &&
         (!report_destinations(fd, family) || !turn_on(fd, IPPROTO_IPV6, IPV6_FREEBIND))))
        die_errno("cannot open a raw socket in the box's network");
    return fd;
}

struct network network_create(void)
{
    if (unshare(CLONE_NEWNET) < 0)
        diagnose_die(DIAGNOSE_NETWORK, "create a network namespace");
    autoclose int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0 || !raise_loopback(netlink) || !claim_everything(netlink, AF_INET))
        diagnose_die(DIAGNOSE_PRIVILEGE, "set up the box's network");

    /* A kernel may lack IPv6 or have it off, and a service manager may forbid its sockets. */
    autoclose int trial = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool ipv6 = trial >= 0 && claim_everything(netlink, AF_INET6);
    int family = ipv6 ? AF_INET6 : AF_INET;
    return (struct network){
        .ipv6 = ipv6,
        .sockets =
            {
                [GATEWAY_SOCKET_DNS_UDP] = serve_dns(family, SOCK_DGRAM),
                [GATEWAY_SOCKET_DNS_TCP] = serve_dns(family, SOCK_STREAM),
                [GATEWAY_SOCKET_LISTENER] = -1,
                [GATEWAY_SOCKET_RAW_TCP4] = open_raw(PACKET_FILTER_TCP4, AF_INET, IPPROTO_TCP),
                [GATEWAY_SOCKET_RAW_UDP4] = open_raw(PACKET_FILTER_UDP4, AF_INET, IPPROTO_UDP),
                [GATEWAY_SOCKET_RAW_TCP6] =
                    ipv6 ? open_raw(PACKET_FILTER_TCP6, AF_INET6, IPPROTO_TCP) : -1,
                [GATEWAY_SOCKET_RAW_UDP6] =
                    ipv6 ? open_raw(PACKET_FILTER_UDP6, AF_INET6, IPPROTO_UDP) : -1,
            },
    };
}
