/* SPDX-License-Identifier: MIT */
#include "supervisor/desktop/desktop_server.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "plan/desktop_plan.h"
#include "proto/desktop_proto.h"
#include "supervisor/box/box_listen.h"
#include "supervisor/desktop/browser.h"
#include "supervisor/desktop/clipboard.h"
#include "supervisor/desktop/paste.h"

enum {
    MAX_CALLERS = 8, /* further ones wait in the socket's queue */
    TRANSFER_MS = 10000,
    RETRY_MS = 100,
};

static struct caller {
    bool active;
    struct watch watch;
    struct timer deadline;
    struct text request, reply;
    size_t sent;
} callers[MAX_CALLERS];
static const struct policy *policy;
static struct watch listener;

static void hang_up(struct caller *caller)
{
    loop_close(&caller->watch);
    loop_cancel(&caller->deadline);
    text_free(&caller->request);
    text_free(&caller->reply);
    caller->active = false;
    loop_watch(&listener, EPOLLIN);
}

static void on_deadline(struct timer *timer)
{
    hang_up(CONTAINER_OF(timer, struct caller, deadline));
}

static void reply(struct caller *caller, char status, const char *bytes, size_t length)
{
    text_add_bytes(&caller->reply, &status, 1);
    text_add_bytes(&caller->reply, bytes, length);
    loop_after(&caller->deadline, loop_watch(&caller->watch, EPOLLOUT) ? TRANSFER_MS : 0);
}

static void answer(unsigned index, const struct error *failure)
{
    const char *message = failure ? failure->what : "";

    reply(&callers[index], failure ? DESKTOP_FAILED : DESKTOP_DONE, message, strlen(message));
}

/* The caller is not watched meanwhile: a program may stop waiting, and still want its page. */
static void serve(struct caller *caller)
{
    unsigned index = (unsigned)(caller - callers);
    char kind = *caller->request.data;
    struct error error = error_of("the request is not known");

    loop_watch(&caller->watch, 0);
    loop_cancel(&caller->deadline);
    if (kind == DESKTOP_OPEN) {
        browser_ask(policy, caller->request.data + 1, answer, index);
    } else if ((kind != DESKTOP_HAS_IMAGE && kind != DESKTOP_TAKE_IMAGE) ||
               !clipboard_peek(&error)) {
        answer(index, &error);
    } else if (kind == DESKTOP_HAS_IMAGE) {
        answer(index, NULL);
    } else {
        autotext struct text image = clipboard_take();

        reply(caller, DESKTOP_DONE, image.data, image.length);
    }
}

static void on_caller(struct watch *watch, uint32_t events)
{
    struct caller *caller = CONTAINER_OF(watch, struct caller, watch);
    char bytes[DESKTOP_MAX_URL + 2];
    bool replying = caller->reply.length > 0;
    ssize_t count = replying ? send(watch->fd, caller->reply.data + caller->sent,
                                    caller->reply.length - caller->sent, MSG_NOSIGNAL)
                             : read(watch->fd, bytes, sizeof(bytes) - caller->request.length);

    (void)events;
    if (count <= 0) {
        if (count == 0 || errno != EAGAIN)
            hang_up(caller);
    } else if (replying) {
        caller->sent += (size_t)count;
        if (caller->sent == caller->reply.length)
            hang_up(caller);
    } else {
        text_add_bytes(&caller->request, bytes, (size_t)count);
        if (bytes[count - 1] == '\0')
            serve(caller);
    }
}

static void on_retry(struct timer *timer)
{
    (void)timer;
    loop_watch(&listener, EPOLLIN);
}

static void on_connection(struct watch *watch, uint32_t events)
{
    static struct timer retry = {.fire = on_retry};
    size_t index = 0;

    (void)events;
    while (index < MAX_CALLERS && callers[index].active)
        index++;
    int fd =
        index < MAX_CALLERS ? accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (fd < 0) {
        loop_watch(watch, 0);
        loop_after(&retry, RETRY_MS);
        return;
    }
    struct caller *caller = &callers[index];
    *caller = (struct caller){
        .active = true, .watch = {.fd = fd, .ready = on_caller}, .deadline.fire = on_deadline};
    loop_after(&caller->deadline, loop_watch(&caller->watch, EPOLLIN) ? TRANSFER_MS : 0);
}

void desktop_server_start(const struct plan *plan, int run_dir)
{
    if (!desktop_is_planned(plan))
        return;
    policy = plan->policy;
    listener = (struct watch){.ready = on_connection};
    if (!box_listen(run_dir, DESKTOP_SOCKET_NAME, &listener))
        die_errno("cannot listen for the box's xdg-open");
    paste_start(plan);
}
