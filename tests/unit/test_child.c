/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/loop.h"

#define SHELL(script) .path = "/bin/sh", .argv = ((const char *[]){"sh", "-c", script, NULL})

static struct error error;
static struct text output, errors;

Test(child, feeds_and_collects_more_than_a_pipe_holds)
{
    static char input[1 << 20];
    struct child child = {SHELL("/bin/cat; echo oh >&2; exit 3"),
                          .input = input,
                          .input_length = sizeof(input),
                          .output = &output,
                          .errors = &errors,
                          .limit = sizeof(input)};

    memset(input, 'x', sizeof(input));
    cr_assert_eq(child_run(&child, &error), 3);
    cr_assert(output.length == sizeof(input) && memcmp(output.data, input, sizeof(input)) == 0);
    cr_assert_str_eq(errors.data, "oh\n");

    text_clear(&output);
    child.limit--;
    cr_assert_eq(child_run(&child, &error), -1);
    cr_assert_str_eq(error.what, "printed too much");
}

Test(child, unread_input_and_an_ignored_sigchld_keep_the_status)
{
    static char input[1 << 20];
    struct child child = {SHELL("exit 4"), .input = input, .input_length = sizeof(input)};

    signal(SIGCHLD, SIG_IGN);
    cr_assert_eq(child_run(&child, &error), 4);
    cr_assert_eq(signal(SIGCHLD, SIG_DFL), SIG_IGN);
}

Test(child, gets_only_the_descriptors_and_variables_that_are_named)
{
    int zero = open("/dev/zero", O_RDONLY);
    struct child child = {SHELL("echo $A$HOME $PWD; test -c /dev/fd/3 && ! test -e /dev/fd/40"),
                          .environment = (char *[]){(char[]){"A=1"}, NULL},
                          .folder = "/",
                          .output = &output,
                          .limit = 100,
                          .extra_fds = &zero,
                          .extra_count = 1};

    cr_assert_eq(dup2(zero, 40), 40);
    cr_assert_eq(child_run(&child, &error), 0);
    cr_assert_str_eq(output.data, "1 /\n");
}

Test(child, says_why_it_has_no_status)
{
    struct child slow = {SHELL("exec /bin/sleep 60"), .detached = true, .milliseconds = 10};
    struct child absent = {.path = "/absent", .argv = slow.argv};
    int pair[2];

    cr_assert_eq(child_run(&absent, &error), -1);
    cr_assert_str_eq(error.what, "cannot be started: No such file or directory");
    cr_assert_eq(child_run(&slow, &error), -1);
    cr_assert_str_eq(error.what, "timed out after 0.01 s");

    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    close(pair[1]);
    slow.milliseconds = 0;
    slow.cancel = pair;
    cr_assert_eq(child_run(&slow, &error), -1);
    cr_assert_str_eq(error.what, "was cancelled");
}

static int wake[2];

static void on_urgent_timer(struct timer *timer)
{
    (void)timer;
    cr_assert_eq(write(wake[1], "\n", 1), 1);
}

Test(child, serves_what_is_urgent_while_it_waits)
{
    struct timer timer = {.fire = on_urgent_timer, .urgent = true};
    struct child child = {SHELL("read line <&3"), .extra_fds = wake, .extra_count = 1,
                          .milliseconds = 100};

    cr_assert_eq(pipe(wake), 0);
    loop_after(&timer, 0);
    cr_assert_eq(child_run(&child, &error), -1);
    child.serves_loop = true;
    child.milliseconds = 30000;
    cr_assert_eq(child_run(&child, &error), 0, "%s", error.what);
}
