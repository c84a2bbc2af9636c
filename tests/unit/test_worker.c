/* A job that stalls, crashes or floods cannot hold up its caller. */
#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "supervisor/worker.h"

enum {
    LONG_MS = 60000,
};

TestSuite(worker, .init = loop_init);

static void finish(int out)
{
    file_write_all(out, "found", 5);
}

static void crash(int out)
{
    finish(out);
    raise(SIGKILL);
}

static void stall(int out)
{
    (void)out;
    pause();
}

static void flood(int out)
{
    static const char zeros[4096];

    while (file_write_all(out, zeros, sizeof(zeros)))
        continue;
}

Test(worker, output_arrives_even_from_a_job_that_crashes)
{
    autotext struct text output = {0};

    cr_expect_null(worker_run((struct worker_job){finish, LONG_MS, false}, &output));
    cr_expect(
        string_equal(worker_run((struct worker_job){crash, LONG_MS, false}, &output), "it failed"));
    cr_expect_str_eq(output.data, "foundfound");
}

Test(worker, a_job_is_ended_at_its_limits)
{
    autotext struct text output = {0};

    cr_expect(string_equal(worker_run((struct worker_job){stall, 50, false}, &output),
                           "it took too long"));
    cr_expect(string_equal(worker_run((struct worker_job){flood, LONG_MS, false}, &output),
                           "it found too much"));
}
