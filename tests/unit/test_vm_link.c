/* SPDX-License-Identifier: MIT */
/* The host's side of a virtual machine's link, against a guest that breaks the rules. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "tiers/vm/link.h"

static int guest;
static int far_end;
static const char *fault;
static char zeros[LINK_MAX_CONTENT];

/* The sink is full, so nothing is ever credited. */
static struct link_ends on_opened(uint32_t purpose)
{
    int ends[2];

    (void)purpose;
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    while (write(ends[1], zeros, sizeof(zeros)) > 0)
        continue;
    far_end = ends[0];
    return (struct link_ends){-1, ends[1], false};
}

static bool on_noted(uint16_t kind, const void *bytes, size_t length)
{
    link_note(kind, bytes, length);
    return true;
}

static void on_failed(const char *why)
{
    fault = why;
}

static void start(void)
{
    static const struct link_events events = {on_opened, on_noted, on_failed};
    int ends[2];

    loop_init();
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    guest = ends[1];
    fault = NULL;
    link_start(ends[0], true, &events);
}

/* Whether the host accepts the frame. */
static bool accepts(enum link_type type, uint16_t channel, uint32_t value)
{
    cr_assert_gt(
        write(guest, &(struct link_frame){type, channel, value}, sizeof(struct link_frame)), 0);
    if ((type == LINK_DATA || type == LINK_NOTE) && value <= sizeof(zeros))
        cr_assert_eq(write(guest, zeros, value), value);
    loop_turn();
    return !fault;
}

TestSuite(vm_link, .init = start, .fini = link_stop, .timeout = 30);

Test(vm_link, a_channel_holds_one_window_at_most)
{
    cr_assert(accepts(LINK_OPEN, 1, 0));
    for (int sent = 0; sent < LINK_WINDOW; sent += LINK_MAX_CONTENT)
        cr_assert(accepts(LINK_DATA, 1, LINK_MAX_CONTENT));
    cr_assert_not(accepts(LINK_DATA, 1, 1));
}

Test(vm_link, a_sink_that_is_not_ready_is_closed_once_it_is)
{
    cr_assert(accepts(LINK_OPEN, 1, 0));
    cr_assert(accepts(LINK_END, 1, 0));
    while (read(far_end, zeros, sizeof(zeros)) > 0)
        continue;
    cr_assert_eq(read(far_end, zeros, 1), -1);
    while (read(far_end, zeros, 1) != 0)
        loop_turn();
}

Test(vm_link, frames_out_of_place_end_the_link)
{
    static const struct link_frame wrong[] = {
        {LINK_OPEN, 1, 0},   {LINK_OPEN, 2, 0},     {LINK_OPEN, LINK_CHANNELS + 1, 0},
        {LINK_DATA, 3, 1},   {LINK_CLOSE, 1, 0},    {LINK_NOTE, 0, LINK_MAX_CONTENT + 1},
        {LINK_CREDIT, 1, 1}, {LINK_NOTE + 1, 1, 0},
    };

    for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
        cr_assert(accepts(LINK_OPEN, 1, 0));
        cr_assert_not(accepts(wrong[i].type, wrong[i].channel, wrong[i].value), "frame %zu", i);
        start();
    }
}

Test(vm_link, a_guest_that_reads_nothing_cannot_fill_the_memory)
{
    size_t sent = 0;

    while (accepts(LINK_NOTE, 0, LINK_MAX_CONTENT))
        cr_assert_lt(sent += LINK_MAX_CONTENT, 2 * LINK_MAX_QUEUE);
    cr_assert_geq(sent, LINK_MAX_QUEUE);
}
