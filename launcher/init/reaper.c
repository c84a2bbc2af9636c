#include "init/reaper.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"

void reaper_signal(pid_t command, pid_t foreground, int signal, enum box_scope scope)
{
    if (scope == BOX_EVERYONE)
        kill(-1, signal);
    else if (scope == BOX_FOREGROUND && foreground > 1)
        kill(-foreground, signal);
    else if (command > 0 && (scope == BOX_COMMAND || kill(-command, signal) < 0))
        kill(command, signal);
}

/* The supervisor audits the workspace next, so no process may be left to write there. */
static void end_everyone(void)
{
    do
        kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR);
}

void reaper_reap(pid_t command, const struct box_events *events)
{
    int status;

    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (child != command)
            continue;
        if (WIFSTOPPED(status)) {
            events->stopped(WSTOPSIG(status));
        } else {
            if (getpid() == 1)
                end_everyone();
            events->ended(process_exit_status(status));
        }
    }
}
