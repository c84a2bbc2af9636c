/* SPDX-License-Identifier: MIT */
#include "supervisor/box/limit_watch.h"

#include <inttypes.h>

#include "base/loop.h"
#include "supervisor/box/limit_group.h"
#include "supervisor/ending.h"
#include "supervisor/events/emit.h"

static const struct limit *limits;
static struct timer deadline = {.urgent = true};
static void (*stop_run)(int status);
static bool timed_out;

static void on_deadline(struct timer *timer)
{
    (void)timer;
    timed_out = ending_phase() == RUN_RUNNING;
    stop_run(EXIT_TIMED_OUT);
}

void limit_watch_start(const struct policy *policy, void (*stop)(int status))
{
    stop_run = stop;
    limits = policy->limits;
    deadline.fire = on_deadline;
    if (limits[LIMIT_TIMEOUT].amount)
        loop_after(&deadline, limits[LIMIT_TIMEOUT].amount);
}

static void log_limit(const char *name, enum limit_kind kind, uint64_t killed)
{
    struct event event = {.kind = EVENT_LIMIT};

    field_string(&event.fields, "name", name);
    field_string(&event.fields, "value", limits[kind].written);
    if (killed)
        field_number(&event.fields, "killed", killed);
    event_emit(&event);
}

void limit_watch_finish(int status)
{
    uint64_t killed = limit_group_memory_kills();

    if (killed && limits) {
        log_limit("memory", LIMIT_MEMORY, killed);
        report_with_fix(error_of("out of memory: %" PRIu64
                                 " %s killed to keep the box within --memory %s",
                                 killed, killed == 1 ? "process was" : "processes were",
                                 limits[LIMIT_MEMORY].written),
                        "raise --memory; files in the box's /tmp and private home count too");
    }
    if (timed_out && status == EXIT_TIMED_OUT) {
        log_limit("timeout", LIMIT_TIMEOUT, 0);
        report("the command was stopped, because --timeout %s ran out",
               limits[LIMIT_TIMEOUT].written);
    }
}
