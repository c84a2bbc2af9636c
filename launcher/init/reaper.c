/* SPDX-License-Identifier: MIT */
#include "init/reaper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/report.h"

enum {
    NAP_US = 2000,
    MAX_NAPS = 25,
    MAX_NAMES = 5,
    NAME_BYTES = 32,
    INFO_BYTES = 1024,
};

static bool reports_leftovers;

void reaper_signal(pid_t command, pid_t foreground, int signal, enum box_scope scope)
{
    /* A run that is being stopped leaves nothing behind by its own doing. */
    reports_leftovers &= signal != SIGTERM && signal != SIGHUP;
    if (scope == BOX_EVERYONE)
        kill(-1, signal);
    else if (scope == BOX_FOREGROUND && foreground > 1)
        kill(-foreground, signal);
    else if (command > 0 && (scope == BOX_COMMAND || kill(-command, signal) < 0))
        kill(command, signal);
}

void reaper_report_leftovers(void)
{
    reports_leftovers = true;
}

/* False if no child is left. Those that are about to end, as at the end of a pipe, get a moment. */
static bool any_stays(void)
{
    for (unsigned naps = 0; naps < MAX_NAPS; naps++) {
        pid_t child = waitpid(-1, NULL, WNOHANG | __WALL);

        if (child < 0)
            return false;
        if (child == 0)
            usleep(NAP_US);
    }
    return true;
}

/* Under --proc host, /proc knows a process by another number. */
static long number_in_proc(pid_t child)
{
    char self[16] = "";
    autotext struct text info = {0};

    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) == getpid())
        return child;
    autoclose int handle = (int)syscall(SYS_pidfd_open, child, 0);
    autofree char *path = xasprintf("/proc/%s/fdinfo/%d", self, handle);
    file_read_exact(AT_FDCWD, path, INFO_BYTES, &info);
    const char *field = strstr(text_string(&info), "\nPid:");
    return field ? strtol(field + strlen("\nPid:"), NULL, 10) : 0;
}

/* A process keeps its name until it is reaped. */
static void note_name(pid_t child, strings *names)
{
    autofree char *path = xasprintf("/proc/%ld/comm", number_in_proc(child));
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_RDONLY, 0);
    char name[NAME_BYTES] = "";

    if (fd < 0 || read(fd, name, sizeof(name) - 1) <= 0)
        string_copy(name, sizeof(name), "a process");
    name[strcspn(name, "\n")] = '\0';
    if (!string_after(name, "agentjail") && !strings_contain(names, name))
        vec_push(names, xstrdup(name));
}

static void report_leftovers(const strings *names)
{
    autotext struct text list = {0};

    vec_each (name, names)
        text_printf(&list, "%s%s", list.length ? ", " : "", *name);
    /* The run's end must not wait for a reader. */
    if (names->count > 0 && poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0)
        report_with_fix(error_of("background work ended with the box: %s%s", list.data,
                                 names->count == MAX_NAMES ? ", and maybe more" : ""),
                        "have the command wait for it, or run it in a box of its own");
}

/* The supervisor audits the workspace next, so no process may be left to write there. */
static void end_everyone(bool names_them)
{
    __attribute__((cleanup(strings_free))) strings names = {0};
    bool has_children = !names_them || any_stays();

    for (siginfo_t info; kill(-1, SIGKILL), has_children;) {
        if (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL) < 0) {
            has_children = errno == EINTR;
            continue;
        }
        if (names_them && info.si_code == CLD_KILLED && info.si_status == SIGKILL &&
            names.count < MAX_NAMES)
            note_name(info.si_pid, &names);
        waitpid(info.si_pid, NULL, __WALL);
    }
    report_leftovers(&names);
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
                end_everyone(reports_leftovers && WIFEXITED(status));
            events->ended(process_exit_status(status));
        }
    }
}
