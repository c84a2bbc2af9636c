/*
 * Runs a job that may stall or crash in a child process, and waits a limited time for it. The wait
 * serves what is urgent in the loop, and what the job reports is printed after it.
 */
#pragma once

#include "base/text.h"

struct worker_job {
    void (*run)(int out); /* in the child; what it writes to `out` becomes the output */
    unsigned limit_ms;
    bool interruptible; /* by a signal or `stop` during the exit; see ending.h */
};

/* Returns NULL if the job finished, or else why not. `output` keeps what arrived either way. */
const char *worker_run(struct worker_job job, struct text *output);
