/* SPDX-License-Identifier: MIT */
#include "inspector/supervisor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/process.h"
#include "base/report.h"
#include "inspector/vault.h"

enum {
    OUTLIVE_MS = 120000,
};

static int awaited_replies;
static void (*pass_on)(const struct inspector_message *message, struct fdpass_fds *fds);

static _Noreturn void end(struct timer *timer)
{
    (void)timer;
    vault_wipe();
    _exit(0);
}

static void on_end(struct msgq *closed)
{
    static struct timer deadline = {.fire = end};

    (void)closed;
    if (awaited_replies == 0)
        end(NULL);
    loop_after(&deadline, OUTLIVE_MS);
}

static bool on_datagram(struct msgq *from, const char *bytes, size_t length, struct fdpass_fds *fds)
{
    struct inspector_message message;

    (void)from;
    if (!inspector_decode(bytes, length, &message))
        return false;
    pass_on(&message, fds);
    return true;
}

static struct msgq queue = {.received = on_datagram, .ended = on_end};

void supervisor_open(void (*received)(const struct inspector_message *message,
                                      struct fdpass_fds *fds))
{
    pass_on = received;
    if (!msgq_open(&queue, HELPER_FD))
        die_errno("the inspector cannot watch its socket");
}

void supervisor_outlive(bool begins)
{
    awaited_replies += begins ? 1 : -1;
    prctl(PR_SET_PDEATHSIG, awaited_replies > 0 ? 0L : (long)SIGKILL, 0L, 0L, 0L);
    if (awaited_replies == 0 && !msgq_is_open(&queue))
        end(NULL);
}

bool supervisor_is_congested(void)
{
    return msgq_backlog(&queue) >= MSGQ_CONGESTED;
}

void supervisor_send(const struct inspector_message *message)
{
    inspector_send(&queue, message, NULL);
}
