/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/ending.h"
#include "supervisor/events/spool.h"
#include "supervisor/terminal/screen_reset.h"

TestSuite(ending, .init = loop_init, .timeout = 60);

static int fired[2];

static void on_timer(struct timer *timer)
{
    fired[timer->urgent]++;
}

static void on_readable(struct watch *watch, uint32_t events)
{
    (void)events;
    fired[watch->urgent]++;
    loop_watch(watch, 0);
}

Test(ending, a_wait_serves_only_what_is_urgent)
{
    int ends[2];

    cr_assert(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
    struct watch watches[] = {{.fd = ends[0], .ready = on_readable},
                              {.fd = ends[0], .ready = on_readable, .urgent = true}};
    struct timer timers[] = {{.fire = on_timer}, {.fire = on_timer, .urgent = true}};
    for (size_t i = 0; i < 2; i++) {
        cr_assert(loop_watch(&watches[i], EPOLLIN));
        loop_after(&timers[i], 0);
    }
    cr_assert_not(loop_await(ends[1], POLLIN, 1));
    cr_assert(fired[false] == 0 && fired[true] == 2);
    loop_turn();
    cr_assert(fired[false] == 2 && fired[true] == 2);
}

Test(ending, a_spool_keeps_order_and_leaves_the_descriptor_blocking)
{
    autotext struct text sent = {0}, received = {0};
    char bytes[1000];
    int ends[2];

    cr_assert(pipe(ends) == 0);
    struct spool spool = {.stream = nonblocking_open(ends[1])};
    for (int i = 0; i < 50000; i++)
        text_printf(&sent, "%d\n", i);
    cr_assert(spool_add(&spool, sent.data, sent.length));
    cr_assert(!spool_is_empty(&spool) && !(fcntl(ends[1], F_GETFL) & O_NONBLOCK));
    while (received.length < sent.length) {
        text_add_bytes(&received, bytes, (size_t)read(ends[0], bytes, sizeof(bytes)));
        loop_turn_urgent(-1, 0, 0);
    }
    cr_assert(strcmp(received.data, sent.data) == 0 && spool_is_empty(&spool));
    cr_assert_eq(spool.lost_lines, 0);

    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    cr_assert_not(spool_add(&spool, "a\nb\n", 4));
    cr_assert(spool.lost_lines == 2 && spool.lost_cause == EPIPE);
    text_free(&spool.queue);
}

/* The output arrives a byte at a time. */
static bool reset_has(const char *output, const char *part)
{
    struct screen_state finder = {0};
    autotext struct text reset = {0};

    for (; *output; output++)
        screen_note(&finder, output, 1);
    screen_reset(&finder, &reset);
    return strstr(text_string(&reset), part);
}

Test(ending, the_resets_that_could_disturb_are_sent_only_when_needed)
{
    cr_assert_not(reset_has("plain\r\n", "\033"));
    cr_assert(reset_has("\033[8m", "\033[0m") && reset_has("\302\2338m", "\033[0m"));
    cr_assert(reset_has("\016", "\017"));
    cr_assert(reset_has("\033[?1049h", "?1049l"));
    cr_assert_not(reset_has("\033[?1049h\033[?1049l", "?1049l"));
    cr_assert(reset_has("\033]10;#000000\a", "]110"));
    cr_assert_not(reset_has("\033]10;?\a", "]110"));
    cr_assert(reset_has("\033[>1u", "\033[<99u") && reset_has("\033[>4;2m", "\033[>4m"));
}
