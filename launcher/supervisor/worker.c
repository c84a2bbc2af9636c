#include "supervisor/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "supervisor/ending.h"
#include "supervisor/events/messages.h"

enum {
    MAX_OUTPUT_BYTES = 16 << 20,
    TICK_MS = 100,
};

/* A tick counts for at most its length, so time that agentjail spends suspended is not charged. */
static const char *collect(int in, struct worker_job job, struct text *output)
{
    uint64_t began = loop_now();

    for (uint64_t waited = 0, last = began; waited < job.limit_ms;) {
        char bytes[4096];

        if (loop_turn_urgent(in, POLLIN, TICK_MS)) {
            ssize_t count = read(in, bytes, sizeof(bytes));
            if (count <= 0)
                return count == 0 ? NULL : strerror(errno);
            text_add_bytes(output, bytes, (size_t)count);
        }
        if (output->length > MAX_OUTPUT_BYTES)
            return "it found too much";
        uint64_t now = loop_now();
        waited += now - last < TICK_MS ? now - last : TICK_MS;
        last = now;
        if (job.interruptible && ending_is_overdue(ENDING_INTERRUPTED, began))
            return "it was interrupted";
    }
    return "it took too long";
}

static const char *supervise(struct worker_job job, int errors, struct text *output)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return strerror(errno);
    autoclose int in = ends[0];
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
        dup2(errors, STDERR_FILENO);
        job.run(ends[1]);
        _exit(0);
    }
    release_fd(&ends[1]);
    if (child < 0)
        return strerror(errno);
    const char *failure = collect(in, job, output);
    if (!failure)
        return process_wait(child) == 0 ? NULL : "it failed";
    /* A child that waits for a dead file system may never exit, so it is not reaped. */
    kill(child, SIGKILL);
    return failure;
}

const char *worker_run(struct worker_job job, struct text *output)
{
    autotext struct text reports = {0};
    int errors[2];

    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) < 0)
        return strerror(errno);
    const char *failure = supervise(job, errors[1], output);
    close(errors[1]);
    file_read_fd(errors[0], MAX_OUTPUT_BYTES, &reports);
    close(errors[0]);
    if (reports.length > 0)
        messages_add(reports.data);
    return failure;
}
