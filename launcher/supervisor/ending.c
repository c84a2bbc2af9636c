/* SPDX-License-Identifier: MIT */
#include "supervisor/ending.h"

#include "base/loop.h"

enum {
    GRACE_MS = 2000,
    TICK_MS = 100,
};

static uint64_t requested[ENDING_INTERRUPTED + 1]; /* when, or 0 */
static enum run_phase phase;
static int request_status;

enum run_phase ending_phase(void)
{
    return phase;
}

void ending_set_phase(enum run_phase next)
{
    phase = next;
}

static void on_tick(struct timer *timer)
{
    loop_after(timer, TICK_MS);
}

void ending_request(enum ending level)
{
    static struct timer tick = {.fire = on_tick, .urgent = true};

    for (unsigned i = 0; i <= level; i++)
        if (!requested[i])
            requested[i] = loop_now();
    on_tick(&tick);
}

void ending_hurry(int status)
{
    request_status = status;
    ending_request(ENDING_ASKED);
}

int ending_status(void)
{
    return request_status;
}

bool ending_is_overdue(enum ending level, uint64_t since)
{
    uint64_t from = since > requested[level] ? since : requested[level];

    return requested[level] && loop_now() >= from + GRACE_MS;
}
