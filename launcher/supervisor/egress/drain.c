/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/drain.h"

#include "base/loop.h"
#include "base/report.h"
#include "supervisor/ending.h"

enum {
    STALL_MS = 15000,
    NOTICE_MS = 3000,
    REPORTS_MS = 2000,
};

static bool extensible;
static bool expired;

static void on_deadline(struct timer *timer)
{
    (void)timer;
    expired = true;
}

static struct timer deadline = {.fire = on_deadline};

static void on_notice(struct timer *timer)
{
    (void)timer;
    report("the command has ended, and what it sent is still being delivered; Ctrl-C gives up");
}

bool drain_wait(bool (*is_busy)(void), bool quiet)
{
    struct timer notice = {.fire = on_notice};
    uint64_t began = loop_now();

    extensible = true;
    drain_progress();
    if (!quiet)
        loop_after(&notice, NOTICE_MS);
    while (is_busy() && !expired && !ending_is_overdue(ENDING_ASKED, began))
        loop_turn();
    extensible = false;
    loop_cancel(&deadline);
    loop_cancel(&notice);
    return !is_busy();
}

void drain_wait_briefly(bool (*is_busy)(void))
{
    expired = false;
    loop_after(&deadline, REPORTS_MS);
    while (is_busy() && !expired)
        loop_turn();
    loop_cancel(&deadline);
}

void drain_progress(void)
{
    if (extensible)
        loop_after(&deadline, STALL_MS);
}
