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

void signals_handle(int signal, void (*handler)(int signal))
{
    static struct watch watch = {.fd = -1, .ready = on_signal};
    sigset_t handled;

    vec_push(&handlers, (struct handler){signal, handler});
    sigemptyset(&handled);
    vec_each (item, &handlers)
        sigaddset(&handled, item->signal);
    if (sigprocmask(SIG_BLOCK, &handled, NULL) < 0 ||
        (watch.fd = signalfd(watch.fd, &handled, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
        !loop_watch(&watch, EPOLLIN))
        die_errno("cannot wait for signals");
}

bool signals_came_from_kernel(void)
{
    return from_kernel;
}
