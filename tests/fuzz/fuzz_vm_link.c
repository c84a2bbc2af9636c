/* SPDX-License-Identifier: MIT */
/* What a virtual machine sends over its link. The host delivers no more than it was sent. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "tests/fuzz/fuzz.h"
#include "tiers/vm/link.h"

enum {
    MAX_PEERS = 32,
    TURNS = 3,
};

static int peers[MAX_PEERS];
static size_t peer_count;
static bool has_failed;

/* The bits of the purpose choose what the far end does. */
static struct link_ends on_opened(uint32_t purpose)
{
    int ends[2];

    require(!has_failed);
    if (peer_count == MAX_PEERS || purpose & 1)
        return link_ends_of(-1);
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    peers[peer_count++] = ends[1];
    if (purpose & 2)
        require(write(ends[1], "hello", 5) == 5);
    if (purpose & 4)
        shutdown(ends[1], SHUT_WR);
    if (purpose & 8)
        shutdown(ends[1], SHUT_RD);
    return link_ends_of(ends[0]);
}

static bool on_noted(uint16_t kind, const void *bytes, size_t length)
{
    require(!has_failed && length <= LINK_MAX_CONTENT);
    link_note(kind, bytes, length);
    return kind < 8;
}

static void on_failed(const char *why)
{
    require(!has_failed && why);
    has_failed = true;
}

static void do_nothing(struct timer *timer)
{
    (void)timer;
}

static void turn(void)
{
    static struct timer at_once = {.fire = do_nothing};

    for (int i = 0; i < TURNS; i++) {
        loop_after(&at_once, 0);
        loop_turn();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct link_events events = {on_opened, on_noted, on_failed};
    static char bytes[2 * LINK_WINDOW];
    size_t delivered = 0;
    int stream[2];

    signal(SIGPIPE, SIG_IGN);
    loop_init();
    has_failed = false;
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, stream) == 0);
    link_start(stream[0], true, &events);
    link_open(0, on_opened(2));
    for (size_t at = 0, piece = 3; at < size && !has_failed; at += piece, piece += piece / 2) {
        (void)!write(stream[1], data + at, piece < size - at ? piece : size - at);
        turn();
    }
    link_stop();
    close(stream[1]);
    while (peer_count > 0) {
        autoclose int peer = peers[--peer_count];
        ssize_t length = read(peer, bytes, sizeof(bytes));

        delivered += length > 0 ? (size_t)length : 0;
    }
    require(delivered <= size);
    return 0;
}
