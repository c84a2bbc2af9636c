/* SPDX-License-Identifier: MIT */
/* PR_SET_PDEATHSIG would also fire when only the thread that started agentjail ends. */
#include "supervisor/parent_watch.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/report.h"

static void (*stop_run)(int status);

static void on_ended(struct watch *watch, uint32_t events)
{
    (void)events;
    loop_close(watch);
    stop_run(128 + SIGTERM);
}

void parent_watch_start(pid_t parent, void (*stop)(int status))
{
    static struct watch watch = {.ready = on_ended, .urgent = true};

    if (parent == 0)
        die_with_fix(error_of("--die-with-parent: the caller is outside this PID namespace"),
                     "leave the option out: the box ends with the container");
    stop_run = stop;
    watch.fd = (int)syscall(SYS_pidfd_open, parent, 0);
    if (getppid() != parent)
        die("--die-with-parent: the caller has already ended");
    if (watch.fd < 0 || !loop_watch(&watch, EPOLLIN))
        die_errno("--die-with-parent: cannot watch the caller");
}
