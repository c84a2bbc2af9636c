/* SPDX-License-Identifier: MIT */
#include "tiers/vm/loopback.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "tiers/process/listener_scan.h"
#include "tiers/vm/link.h"

/* A closed port has refused by the time that connect() returns. The gateway may answer later. */
static int connect_to(struct address address, uint16_t port)
{
    union socket_address peer;
    socklen_t length = address_to_socket(address, port, &peer);
    autoclose int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int cause = 0;

    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        (connect(fd, &peer.any, length) < 0 && errno != EINPROGRESS) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)}) < 0 || cause)
        return -1;
    return take_fd(&fd);
}

int loopback_connect(uint16_t port)
{
    int fd = connect_to(address_from_v4("\x7f\0\0\1"), port);

    return fd >= 0 ? fd : connect_to((struct address){{[15] = 1}}, port);
}

void loopback_announce(void)
{
    static struct vm_ports announced;
    struct vm_ports now = {{0}};
    ports found = {0};

    listener_scan(getpid(), &found);
    vec_each (range, &found)
        for (unsigned port = range->first; port <= range->last; port++)
            now.bits[port / 8] |= 1 << port % 8;
    ports_free(&found);
    if (memcmp(&now, &announced, sizeof(now)) != 0)
        link_note(VM_PORTS, &now, sizeof(now));
    announced = now;
}
