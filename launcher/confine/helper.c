/* SPDX-License-Identifier: MIT */
/*
 * The gateway and the inspector parse whatever the box sends, so they are built to lead nowhere
 * when taken over. Each comes here in a user namespace, with CAP_SYS_CHROOT and CAP_SETPCAP in it.
 */
#include "confine/helper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/report.h"
#include "confine/privilege.h"

/*
 * This folder holds nothing that can be written or run, and unlike an empty tmpfs it needs no mount
 * namespace. It belongs to root once the process is not dumpable, so this stage comes before that.
 */
static void leave_files(void)
{
    if (chroot("/proc/self/fdinfo") < 0 || chdir("/") < 0)
        die_with_fix(error_of("a helper cannot leave the file system: %s", strerror(errno)),
                     "`agentjail doctor` names what a container must permit");
}

static void hide_memory(void)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        die_errno("a helper cannot hide its memory");
}

/* A helper that is stopped or stuck would never notice that its socket has closed. */
static void end_with_supervisor(void)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        die_errno("a helper cannot tie itself to the supervisor");
}

/* splice() has no MSG_NOSIGNAL. */
static void survive_closed_peers(void)
{
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        die_errno("a helper cannot ignore SIGPIPE");
}

/* This stage is last, so that every other one can report why it failed. */
static void leave_terminal(void)
{
    /* Stdout is /dev/null. If stderr were only closed, a connection would get its number. */
    if (dup3(STDOUT_FILENO, STDERR_FILENO, 0) < 0)
        die_errno("a helper cannot give up stderr");
}

void confine_helper(const struct sock_fprog *filter)
{
    leave_files();
    hide_memory();
    end_with_supervisor();
    survive_closed_peers();
    privilege_drop_all();
    filter_apply(filter);
    leave_terminal();
}
