/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/forward.h"

#include <netinet/tcp.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/address.h"
#include "base/loop.h"
#include "base/report.h"
#include "base/wire.h"
#include "tiers/guest/vm/handshake.h"
#include "tiers/guest/vm/system.h"
#include "tiers/vm/link.h"
#include "tiers/vm/loopback.h"
#include "tiers/vm/service.h"

struct listener {
    struct watch watch;
    uint32_t purpose;
};

static void on_connection(struct watch *watch, uint32_t events)
{
    uint32_t purpose = CONTAINER_OF(watch, struct listener, watch)->purpose;
    union socket_address peer = {.v6 = {0}};
    int connection =
        accept4(watch->fd, &peer.any, &(socklen_t){sizeof(peer)}, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)events;
    if (connection >= 0 && !handshake_join(connection, (uint16_t)VM_NUMBER(purpose), &peer))
        link_open(purpose, link_ends_of(connection));
}

static void serve(int fd, uint32_t purpose)
{
    struct listener *listener = xcalloc(1, sizeof(*listener));

    *listener = (struct listener){{.fd = fd, .ready = on_connection}, purpose};
    if (!loop_watch(&listener->watch, EPOLLIN))
        die_errno("the guest cannot watch a socket");
}

void forward_sockets(const struct vm_setup *setup)
{
    for (int i = 0; i < VM_MAX_SOCKETS && *setup->sockets[i]; i++) {
        autofree char *own = xasprintf(SYSTEM_PRIVATE "/socket-%d", i);
        int fd = service_listen(own, SOCK_NONBLOCK);

        if (fd < 0 || chmod(own, 0666) < 0 ||
            mount(own, setup->sockets[i], NULL, MS_BIND, NULL) < 0)
            die_errno("the guest cannot forward %s", setup->sockets[i]);
        serve(fd, VM_PURPOSE(VM_SOCKET, i));
    }
}

static void forward_port(struct address address, uint16_t port)
{
    union socket_address own;
    socklen_t length = address_to_socket(address, port, &own);
    autoclose int fd = socket(own.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &own.any, length) == 0 && listen(fd, SOMAXCONN) == 0) {
        handshake_guard(fd, address, port);
        serve(take_fd(&fd), VM_PURPOSE(VM_LOOPBACK, port));
    }
}

void forward_ports(const struct vm_ports *set)
{
    static struct vm_ports known;

    for (unsigned port = 1; port <= UINT16_MAX; port++) {
        if (port != DNS_PORT && loopback_has(set, port) && !loopback_has(&known, port)) {
            forward_port(address_from_v4("\x7f\0\0\1"), (uint16_t)port);
            forward_port((struct address){{[15] = 1}}, (uint16_t)port);
        }
    }
    known = *set;
}
