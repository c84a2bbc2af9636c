#include "supervisor/ending.h"

#include "base/loop.h"

enum {
    GRACE_MS = 2000,
    TICK_MS = 100,
};

static uint64_t requested[ENDING_INTERRUPTED + 1]; /* when, or 0 */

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

bool ending_is_overdue(enum ending level, uint64_t since)
{
    uint64_t from = since > requested[level] ? since : requested[level];

    return requested[level] && loop_now() >= from + GRACE_MS;
}
