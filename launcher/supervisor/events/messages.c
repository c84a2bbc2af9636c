/* SPDX-License-Identifier: MIT */
#include "supervisor/events/messages.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/events/spool.h"
#include "supervisor/terminal/pty_relay.h"

static struct spool errors = {.stream.fd = -1};

void messages_add(const char *message)
{
    if (pty_relay_print(message))
        return;
    if (errors.stream.fd < 0)
        errors.stream = nonblocking_open(STDERR_FILENO);
    /* The message may be that no descriptor is left. */
    if (errors.stream.fd < 0)
        errors.stream = (struct nonblocking){STDERR_FILENO, NONBLOCKING_BORROWED};
    spool_add(&errors, message, strlen(message));
}

static uint64_t drain(struct spool *spool)
{
    spool_drain(spool, false);
    return spool->lost_cause == ETIMEDOUT ? spool->lost_bytes : 0;
}

uint64_t messages_drain(void)
{
    uint64_t lost = drain(pty_relay_screen());

    return lost + drain(&errors);
}
