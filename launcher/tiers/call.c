/* SPDX-License-Identifier: MIT */
#include "tiers/call.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "proto/fdpass.h"

/* A deadline is a count of ticks, so that time which agentjail spends suspended is not charged. */
enum {
    TICK_MS = 250,
    REAP_MS = 10,
};

struct child_answer {
    int result;
    bool failed;
    struct error error;
};

static int to_supervisor; /* in a child */
static pid_t dying;

void tier_call_cancel(struct tier_call *call)
{
    if (!call->pending)
        return;
    call->pending = false;
    loop_cancel(&call->tick);
    loop_close(&call->watch);
    /* A child that waits for a dead file system may never exit, so it is not reaped. */
    if (call->child > 0)
        kill(call->child, SIGKILL);
}

static void finish(struct tier_call *call, const struct error *error)
{
    tier_call_cancel(call);
    if (!call->awaited)
        call->done(call, error);
    else if (error)
        *call->awaited = *error;
}

static void on_tick(struct timer *timer)
{
    struct tier_call *call = CONTAINER_OF(timer, struct tier_call, tick);

    if (!call->cause && call->ticks_left-- > 0) {
        loop_after(timer, TICK_MS);
        return;
    }
    struct error error = error_of("%s", call->cause ? strerror(call->cause) : "it took too long");
    call->cause = call->cause ?: ETIMEDOUT;
    finish(call, &error);
}

bool tier_call_await(struct tier_call *call, struct error *error)
{
    *error->what = '\0';
    call->awaited = error;
    while (call->pending) {
        if (!call->cause && loop_await(call->watch.fd, (short)call->watch.events, TICK_MS))
            call->watch.ready(&call->watch, call->watch.events);
        else
            on_tick(&call->tick);
    }
    call->awaited = NULL;
    return !*error->what;
}

void tier_call_begin(struct tier_call *call, unsigned deadline_ms)
{
    tier_call_cancel(call);
    *call = (struct tier_call){
        .done = call->done,
        .urgent = call->urgent,
        .pending = true,
        .watch = {.fd = -1, .urgent = call->urgent},
        .tick = {.fire = on_tick, .urgent = call->urgent},
        .ticks_left = deadline_ms / TICK_MS,
    };
    loop_after(&call->tick, TICK_MS);
}

void tier_call_fail(struct tier_call *call, int cause)
{
    call->cause = cause;
    loop_close(&call->watch);
    loop_after(&call->tick, 0);
}

void tier_call_succeed(struct tier_call *call, int result)
{
    call->result = result;
    finish(call, NULL);
}

void tier_call_watch(struct tier_call *call, int fd, uint32_t events,
                     void (*ready)(struct watch *watch, uint32_t events))
{
    int cause = errno;

    loop_close(&call->watch);
    call->watch.fd = fd;
    call->watch.ready = ready;
    if (fd < 0 || !loop_watch(&call->watch, events))
        tier_call_fail(call, fd < 0 ? cause : errno);
}

static void reap(struct timer *timer)
{
    (void)timer;
    if (dying > 0)
        process_wait(dying);
    dying = 0;
}

/* A fork of the supervisor is slow to exit, and a start need not wait for that. */
static void dismiss(pid_t child)
{
    static struct timer later = {.fire = reap};

    reap(NULL);
    kill(child, SIGKILL);
    dying = child;
    loop_after(&later, REAP_MS);
}

static void on_answer(struct watch *watch, uint32_t events)
{
    struct tier_call *call = CONTAINER_OF(watch, struct tier_call, watch);
    struct child_answer answer;

    (void)events;
    if (fdpass_receive(watch->fd, &answer, sizeof(answer), NULL) != sizeof(answer))
        answer = (struct child_answer){.failed = true, .error = error_of("its process has died")};
    if (call->child > 0)
        dismiss(call->child);
    call->child = 0;
    call->result = answer.result;
    finish(call, answer.failed ? &answer.error : NULL);
}

static void answer_with_error(const struct error *error)
{
    struct child_answer answer = {.failed = true, .error = error ? *error : error_of("it failed")};

    fdpass_send(to_supervisor, &answer, sizeof(answer), NULL);
    _exit(EXIT_FAILED);
}

static _Noreturn void carry_out(struct tier_job job, int socket)
{
    to_supervisor = socket;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    report_divert(NULL, NULL);
    process_close_others((int[]){socket, job.keep[0], job.keep[1], job.keep[2]}, 4);
    if (!fdpass_send(socket, "", 1, NULL))
        _exit(EXIT_FAILED);
    report_divert(NULL, answer_with_error);
    struct child_answer answer = {.result = job.run(job.context)};
    fdpass_send(socket, &answer, sizeof(answer), NULL);
    if (job.lingers)
        for (;;)
            pause();
    _exit(0);
}

pid_t tier_call_fork(struct tier_call *call, struct tier_job job)
{
    int ends[2];

    tier_call_begin(call, job.deadline_ms);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        tier_call_fail(call, errno);
        return -1;
    }
    pid_t child = fork();
    if (child == 0)
        carry_out(job, ends[1]);
    release_fd(&ends[1]);
    if (child < 0) {
        release_fd(&ends[0]);
    } else {
        /* loop_close_unshared() is only safe once the child has closed its copies, as it does
         * first. */
        fdpass_receive(ends[0], &(char){0}, 1, NULL);
        call->child = job.lingers ? 0 : child;
    }
    tier_call_watch(call, ends[0], EPOLLIN, on_answer);
    return child;
}
