/* SPDX-License-Identifier: MIT */
/* A tier's operation ends in one callback, whatever its child does, and never blocks the loop. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/process.h"
#include "tiers/call.h"

enum {
    LONG_MS = 60000,
};

static int callbacks;
static struct error last_error;

static void on_done(struct tier_call *call, const struct error *error)
{
    cr_expect_not(call->pending);
    callbacks++;
    last_error = error ? *error : (struct error){0};
}

static struct tier_call call = {.done = on_done};

TestSuite(tier_call, .init = loop_init);

static pid_t start(int (*run)(const void *context), const int *context, unsigned deadline_ms)
{
    pid_t child = tier_call_fork(
        &call, (struct tier_job){.run = run, .context = context, .deadline_ms = deadline_ms});

    cr_assert(call.pending);
    return child;
}

static void turn_until_done(void)
{
    int before = callbacks;

    while (call.pending)
        loop_turn();
    cr_assert_eq(callbacks, before + 1);
}

static int double_it(const void *number)
{
    return 2 * *(const int *)number;
}

static int is_open(const void *fd)
{
    return fcntl(*(const int *)fd, F_GETFD) >= 0;
}

static int give_up(const void *context)
{
    (void)context;
    die_with_fix(error_of("no luck"), "try again");
}

static int crash(const void *context)
{
    (void)context;
    return raise(SIGKILL);
}

static int stall(const void *context)
{
    (void)context;
    return pause();
}

Test(tier_call, a_result_and_an_error_come_through_the_callback)
{
    start(give_up, NULL, LONG_MS);
    turn_until_done();
    cr_expect_str_eq(last_error.what, "no luck");
    cr_expect_str_eq(last_error.fix, "try again");

    start(double_it, &(int){21}, LONG_MS);
    turn_until_done();
    cr_expect_str_empty(last_error.what);
    cr_expect_eq(call.result, 42);
}

Test(tier_call, a_crash_is_an_error)
{
    start(crash, NULL, LONG_MS);
    turn_until_done();
    cr_expect_str_eq(last_error.what, "its process has died");
}

Test(tier_call, a_stalled_child_is_killed_at_the_deadline)
{
    pid_t child = start(stall, NULL, 0);

    turn_until_done();
    cr_expect_eq(call.cause, ETIMEDOUT);
    cr_expect_eq(process_wait(child), 128 + SIGKILL);
}

Test(tier_call, a_cancelled_call_has_no_callback)
{
    pid_t child = start(stall, NULL, LONG_MS);

    tier_call_cancel(&call);
    cr_expect_eq(process_wait(child), 128 + SIGKILL);
    cr_expect_not(call.pending);
    cr_expect_eq(callbacks, 0);
}

Test(tier_call, an_early_failure_waits_for_the_loop)
{
    tier_call_begin(&call, LONG_MS);
    tier_call_fail(&call, EMFILE);
    cr_expect_eq(callbacks, 0);
    turn_until_done();
    cr_expect_eq(call.cause, EMFILE);
}

Test(tier_call, a_child_has_only_the_descriptors_that_it_keeps)
{
    autoclose int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct error error;

    start(is_open, &fd, LONG_MS);
    cr_expect(tier_call_await(&call, &error));
    cr_expect_eq(call.result, 0);
    tier_call_fork(&call, (struct tier_job){is_open, &fd, {fd}, LONG_MS, false});
    cr_expect(tier_call_await(&call, &error));
    cr_expect_eq(call.result, 1);
    cr_expect_eq(callbacks, 0);
}
