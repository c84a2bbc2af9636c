/* SPDX-License-Identifier: MIT */
/* The event loop, and what processes use to start and to talk to each other. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/process.h"
#include "proto/fdpass.h"
#include "proto/gateway_link.h"

static int ends[2];

static void connect_ends(void)
{
    loop_init();
    fdpass_pair(ends);
}

TestSuite(channel, .init = connect_ends);
TestSuite(loop, .init = connect_ends);
TestSuite(gateway_link, .init = connect_ends);
TestSuite(msgq, .init = connect_ends);

static bool is_open(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

static int lowest_free_fd(void)
{
    autoclose int fd = dup(ends[0]);

    return fd;
}

Test(channel, carries_bytes_and_descriptors)
{
    struct fdpass_fds fds = {{ends[0], ends[1]}, 2};
    char bytes[8];

    cr_assert(fdpass_send(ends[0], "abc", 3, &fds));
    cr_assert_eq(fdpass_receive(ends[1], bytes, sizeof(bytes), &fds), 3);
    cr_assert(memcmp(bytes, "abc", 3) == 0 && fds.count == 2);
    cr_assert_eq(fcntl(fds.fds[1], F_GETFD), FD_CLOEXEC);
    fdpass_close_fds(&fds);
    close(ends[0]);
    cr_assert_eq(fdpass_receive(ends[1], bytes, sizeof(bytes), &fds), 0);
    cr_assert(!fdpass_send(ends[1], "x", 1, NULL) && errno == EPIPE);
}

Test(channel, keeps_no_descriptor_that_was_unwanted_or_came_with_too_much)
{
    const struct fdpass_fds sent = {{ends[0]}, 1};
    struct fdpass_fds fds;
    int free_before = lowest_free_fd();
    char bytes[2];

    cr_assert(fdpass_send(ends[0], "abc", 3, &sent) && fdpass_send(ends[0], "a", 1, &sent));
    cr_assert(fdpass_receive(ends[1], bytes, sizeof(bytes), &fds) < 0 && errno == EMSGSIZE);
    cr_assert_eq(fdpass_receive(ends[1], bytes, sizeof(bytes), NULL), 1);
    cr_assert(fds.count == 0 && lowest_free_fd() == free_before);
}

static struct timer timers[3];
static VEC(long) fired;

static void note_timer(struct timer *timer)
{
    vec_push(&fired, timer - timers);
}

Test(loop, timers_fire_once_in_order_unless_cancelled)
{
    for (size_t i = 0; i < ARRAY_LEN(timers); i++) {
        timers[i].fire = note_timer;
        loop_after(&timers[i], 0);
    }
    loop_after(&timers[0], 5);
    loop_cancel(&timers[1]);
    while (fired.count < 2)
        loop_turn();
    cr_assert(fired.count == 2 && fired.items[0] == 2 && fired.items[1] == 0);
}

static struct watch watches[2];
static int calls;

static void close_both(struct watch *watch, uint32_t events)
{
    cr_assert(watch->fd >= 0 && events == EPOLLOUT);
    calls++;
    loop_close(&watches[0]);
    loop_close_unshared(&watches[1]);
}

Test(loop, a_closed_watch_gets_no_event_that_was_already_collected)
{
    for (size_t i = 0; i < ARRAY_LEN(watches); i++) {
        watches[i] = (struct watch){.fd = ends[i], .ready = close_both};
        cr_assert(loop_watch(&watches[i], EPOLLOUT));
    }
    loop_turn();
    cr_assert(calls == 1 && !is_open(ends[0]) && !is_open(ends[1]));
}

static uint32_t received;
static int ended;

static bool carries_fd(uint32_t id)
{
    return id % 50 == 7;
}

static void on_message(struct gateway_link *link, const struct gateway_message *message, int fd)
{
    (void)link;
    cr_assert(message->id == received++ && (fd >= 0) == carries_fd(message->id));
    release_fd(&fd);
}

static void on_end(struct gateway_link *link)
{
    cr_assert_not(msgq_is_open(&link->queue));
    ended++;
}

static struct gateway_link near = {.received = on_message, .ended = on_end};
static struct gateway_link far = {.received = on_message, .ended = on_end};

static void send_messages(uint32_t count)
{
    for (uint32_t id = 0; id < count; id++)
        gateway_link_send(&near, &(struct gateway_message){.type = GATEWAY_CUT, .id = id},
                          carries_fd(id) && id < 5000 ? dup(STDERR_FILENO) : -1);
    msgq_flush(&near.queue);
}

Test(gateway_link, keeps_order_and_descriptors_when_the_socket_fills)
{
    gateway_link_open(&near, ends[0]);
    gateway_link_open(&far, ends[1]);
    send_messages(5000);
    while (received < 5000)
        loop_turn();
    cr_assert(msgq_backlog(&near.queue) == 0 && ended == 0);
}

Test(gateway_link, delivers_a_peers_last_messages_before_its_end)
{
    gateway_link_open(&near, ends[0]);
    gateway_link_open(&far, ends[1]);
    gateway_link_send(&far, &(struct gateway_message){.type = GATEWAY_FORGET}, -1); /* never read */
    msgq_flush(&far.queue);
    send_messages(20);
    msgq_close(&near.queue);
    while (!ended)
        loop_turn();
    cr_assert_eq(received, 20);
}

Test(gateway_link, cuts_off_a_peer_that_stops_reading)
{
    gateway_link_open(&near, ends[0]);
    send_messages(8 * GATEWAY_MAX_CONNECTIONS);
    cr_assert(ended == 0 && msgq_backlog(&near.queue) == MSGQ_MAX_BACKLOG);
    loop_turn();
    cr_assert(ended == 1 && msgq_backlog(&near.queue) == 0);
}

Test(gateway_link, ends_on_a_short_or_invalid_message)
{
    struct {
        struct gateway_message message;
        uint64_t has_fd;
    } item = {.message.type = GATEWAY_CUT};

    for (int round = 1; round <= 2; round++) {
        gateway_link_open(&near, ends[0]);
        cr_assert(fdpass_send(ends[1], &item, sizeof(item) - (round == 1), NULL));
        loop_turn();
        cr_assert(ended == round && received == 0);
        item.message.type = 0;
        fdpass_pair(ends);
    }
}

static bool on_datagram(struct msgq *queue, const char *bytes, size_t length,
                        struct fdpass_fds *fds)
{
    (void)queue;
    cr_assert(length == ++received && bytes[length - 1] == 'x' && fds->count == length % 3);
    return true;
}

Test(msgq, keeps_unbatched_messages_apart_and_needs_no_flush)
{
    struct msgq sender = {0}, receiver = {.received = on_datagram};
    char bytes[600];

    memset(bytes, 'x', sizeof(bytes));
    cr_assert(msgq_open(&sender, ends[0]) && msgq_open(&receiver, ends[1]));
    for (size_t length = 1; length <= sizeof(bytes); length++) {
        struct fdpass_fds fds = {.count = 0};

        while (fds.count < length % 3)
            fds.fds[fds.count++] = dup(STDERR_FILENO);
        msgq_send(&sender, bytes, length, &fds);
    }
    msgq_turn(&receiver, 0);
    cr_assert_gt(received, 0);
    while (received < sizeof(bytes))
        loop_turn();
    cr_assert_eq(msgq_backlog(&sender), 0);
}

Test(gateway_proto, names_are_terminated_and_printable)
{
    struct gateway_message message = {.type = GATEWAY_LOOKUP, .name = "a.example"};

    cr_assert(gateway_is_valid(&message));
    cr_assert_not(gateway_is_valid(&(struct gateway_message){.type = GATEWAY_TYPE_END}));
    cr_assert_not(gateway_is_valid(&(struct gateway_message){.type = GATEWAY_CUT, .status = 200}));
    cr_assert_not(
        gateway_is_valid(&(struct gateway_message){.type = GATEWAY_LOOKUP, .name = "a\x1b"}));
    cr_assert_not(
        gateway_is_valid(&(struct gateway_message){.type = GATEWAY_LOOKUP, .name = "a\x9b"}));
    memset(message.name, 'a', sizeof(message.name));
    cr_assert_not(gateway_is_valid(&message));
}

Test(process, closes_all_but_what_it_keeps)
{
    pid_t child = fork();

    if (child == 0) {
        for (int fd = 100; fd < 105; fd++)
            dup2(STDERR_FILENO, fd);
        process_close_others((int[]){103, -1, 100, 101}, 4);
        int still_open = 0;
        for (int fd = 100; fd < 105; fd++)
            still_open |= is_open(fd) << (fd - 100);
        _exit(still_open);
    }
    cr_assert_eq(process_wait(child), 1 << 0 | 1 << 1 | 1 << 3);
}

Test(process, a_signal_gives_128_more_than_its_number)
{
    pid_t child = fork();

    if (child == 0)
        raise(SIGKILL);
    cr_assert_eq(process_wait(child), 128 + SIGKILL);
    cr_assert_eq(process_wait(child), -1);
}
