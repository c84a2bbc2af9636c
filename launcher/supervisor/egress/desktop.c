/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/desktop.h"

#include <sys/wait.h>

#include "base/child.h"
#include "base/loop.h"
#include "host/command.h"
#include "host/host.h"

enum {
    QUIET_MS = 3000,
};

static pid_t child;

static void reap(struct timer *timer)
{
    (void)timer;
    if (child && waitpid(child, NULL, WNOHANG) != 0)
        child = 0;
}

bool desktop_notify(const char *title, const char *body)
{
    static struct timer quiet = {.fire = reap};

    reap(&quiet);
    if (quiet.next || child)
        return true;

    autofree char *program = host_find_program("notify-send", NULL);
    const char *argv[] = {"notify-send", "--app-name=agentjail", "--", title, body, NULL};
    if (!program)
        return false;
    loop_after(&quiet, QUIET_MS);
    strings variables = host_command_environment();
    struct child notifier = {.path = program,
                             .argv = argv,
                             .environment = variables.items,
                             .folder = "/",
                             .detached = true};
    pid_t pid = child_start(&notifier, (int[]){-1, -1, -1}, 3);
    child = pid > 0 ? pid : 0;
    strings_free(&variables);
    return true;
}
