#include "inspector/supervisor.h"

#include <unistd.h>

#include "base/process.h"
#include "base/report.h"
#include "inspector/vault.h"

static void (*pass_on)(const struct inspector_message *message, struct fdpass_fds *fds);

static void on_end(struct msgq *closed)
{
    (void)closed;
    vault_wipe();
    _exit(0);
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

void supervisor_send(const struct inspector_message *message)
{
    inspector_send(&queue, message, NULL);
}
