/* SPDX-License-Identifier: MIT */
#include "supervisor/inspect/inspect_link.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/process.h"
#include "host/install.h"

#define PROGRAM "agentjail-inspector"

enum {
    READY_MS = 30000,
};

static enum {
    UNTRIED,
    STARTING,
    READY,
    FAILED,
    FINISHED
} state;
static pid_t inspector;
static struct msgq queue;
static int refreshes;
static char *certificate;    /* once READY */
static struct error failure; /* once FAILED */
/* It fires when the start has succeeded, failed or taken too long. */
static struct timer outcome;
static void (*announce)(const char *certificate, const struct error *failure);
static bool (*pass_on)(const struct inspector_message *message);

static int reap(void)
{
    pid_t pid = inspector;

    msgq_close(&queue);
    inspector = 0;
    if (pid <= 0)
        return 0;
    kill(pid, SIGKILL);
    return process_wait(pid);
}

static void on_outcome(struct timer *timer)
{
    __typeof__(announce) listener = announce;

    loop_cancel(timer);
    if (state == STARTING) {
        reap();
        error_set(&failure, "the inspector did not start in time");
        state = FAILED;
    }
    announce = NULL;
    if (listener)
        listener(certificate, state == READY ? NULL : &failure);
}

static void on_end(struct msgq *closed)
{
    (void)closed;
    error_set(&failure,
              "the inspector has failed (status %d), so requests can no longer be checked", reap());
    if (state == READY)
        die_error(&failure);
    state = FAILED;
    loop_after(&outcome, 0);
}

static bool is_printable(const struct inspector_message *message)
{
    for (size_t i = 0; i < INSPECTOR_TEXTS; i++)
        for (const char *at = message->texts[i]; *at; at++)
            if ((*at < ' ' || *at > '~') && !(*at == '\n' && message->type == INSPECTOR_READY))
                return false;
    return true;
}

static bool on_datagram(struct msgq *from, const char *bytes, size_t length, struct fdpass_fds *fds)
{
    struct inspector_message message;

    (void)from;
    (void)fds;
    if (!inspector_decode(bytes, length, &message) || !is_printable(&message))
        return false;
    if (state == READY)
        return pass_on && pass_on(&message);
    if (message.type != INSPECTOR_READY)
        return false;
    certificate = xstrdup(message.texts[0]);
    state = READY;
    loop_after(&outcome, 0);
    return true;
}

bool inspect_link_start(struct error *error)
{
    int ends[2];

    if (state != UNTRIED && state != FAILED)
        return state != FINISHED || error_set(error, "the run is ending");
    state = FAILED;
    loop_cancel(&outcome);
    outcome.fire = on_outcome;
    autoclose int program = install_try_helper(PROGRAM);
    if (program < 0)
        return error_set(error, "cannot open %s/" PROGRAM ": %s", install_helpers(),
                         strerror(errno));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        autoclose int theirs = ends[1];

        queue = (struct msgq){.received = on_datagram, .ended = on_end};
        if (msgq_open(&queue, ends[0]))
            inspector = child_start_helper(program, (const char *[]){PROGRAM, NULL}, theirs);
    }
    if (inspector <= 0) {
        error_set(error, "cannot start the inspector: %s", strerror(errno));
        reap();
        return false;
    }
    state = STARTING;
    return true;
}

void inspect_link_send(const struct inspector_message *message, struct fdpass_fds *fds)
{
    if (state == UNTRIED && !inspect_link_start(&failure))
        die_error(&failure);
    inspector_send(&queue, message, fds);
}

void inspect_link_listen(void (*ready)(const char *certificate, const struct error *failure),
                         bool (*received)(const struct inspector_message *message))
{
    announce = ready;
    pass_on = received;
    loop_after(&outcome, state == STARTING ? READY_MS : 0);
}

void inspect_link_await(void)
{
    for (uint64_t now; state == STARTING && (now = loop_now()) < outcome.due;)
        msgq_turn(&queue, outcome.due - now);
    on_outcome(&outcome);
}

void inspect_link_spare(bool begins)
{
    refreshes += begins ? 1 : -1;
}

void inspect_link_kill(void)
{
    state = FINISHED;
    announce = NULL;
    loop_cancel(&outcome);
    msgq_close(&queue);
    if (refreshes > 0)
        inspector = 0;
    if (inspector > 0)
        kill(inspector, SIGKILL);
}

void inspect_link_finish(void)
{
    inspect_link_kill();
    reap();
}
