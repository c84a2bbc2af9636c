/* SPDX-License-Identifier: MIT */
#include "base/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/report.h"

struct handler {
    int signal;
    void (*run)(int signal);
};

static VEC(struct handler) handlers;
static bool from_kernel;

static void on_signal(struct watch *watch, uint32_t events)
{
    struct signalfd_siginfo info;

    (void)events;
    if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
        return;
    from_kernel = info.ssi_code == SI_KERNEL;
    for (size_t i = 0; i < handlers.count; i++)
        if (handlers.items[i].signal == (int)info.ssi_signo)
            handlers.items[i].run(handlers.items[i].signal);
}

static void add_handler(int signal, void (*handler)(int signal), bool urgent)
{
    static struct watch watches[2] = {{.fd = -1, .ready = on_signal},
                                      {.fd = -1, .ready = on_signal, .urgent = true}};
    static sigset_t sets[2];
    struct watch *watch = &watches[urgent];
    sigset_t *handled = &sets[urgent];

    vec_push(&handlers, (struct handler){signal, handler});
    if (watch->fd < 0)
        sigemptyset(handled);
    sigaddset(handled, signal);
    if (sigprocmask(SIG_BLOCK, handled, NULL) < 0 ||
        (watch->fd = signalfd(watch->fd, handled, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
        !loop_watch(watch, EPOLLIN))
        die_errno("cannot wait for signals");
}

void signals_handle(int signal, void (*handler)(int signal))
{
    add_handler(signal, handler, false);
}

void signals_handle_urgently(int signal, void (*handler)(int signal))
{
    add_handler(signal, handler, true);
}

bool signals_came_from_kernel(void)
{
    return from_kernel;
}
