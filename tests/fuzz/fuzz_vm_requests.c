/* SPDX-License-Identifier: MIT */
/*
 * The frames of a guest, as its monitor serves them. They reach only a loopback port or a socket
 * that was offered, and the list of listeners keeps its size.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "tests/fuzz/fuzz.h"
#include "tiers/vm/requests.h"

#define OFFERED "/run/offered"

static bool has_failed;

/* A server that has already hung up. */
static int connection(void)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
        return -1;
    close(ends[1]);
    return ends[0];
}

int __wrap_loopback_connect(uint16_t port)
{
    return port % 2 ? connection() : -1;
}

int __wrap_service_connect(const char *path, int flags)
{
    require(string_equal(path, OFFERED) && flags & SOCK_NONBLOCK);
    return connection();
}

static void on_alive(void)
{
    require(!has_failed);
}

static void on_failed(const char *why)
{
    require(!has_failed && why);
    has_failed = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct link_events events = {requests_opened, requests_noted, on_failed};
    static struct requests requests = {.setup.sockets = {OFFERED}, .alive = on_alive};
    autoclose int listeners = memfd_create("listeners", MFD_CLOEXEC);
    int stream[2];

    signal(SIGPIPE, SIG_IGN);
    loop_init();
    has_failed = false;
    requests.listeners = listeners;
    requests_start(&requests);
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, stream) == 0);
    link_start(stream[0], true, &events);
    (void)!write(stream[1], data, size);
    shutdown(stream[1], SHUT_WR);
    while (!has_failed)
        loop_turn();
    close(stream[1]);
    off_t length = lseek(listeners, 0, SEEK_END);
    require(length == 0 || length == sizeof(struct vm_ports));
    return 0;
}
