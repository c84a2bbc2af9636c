/* SPDX-License-Identifier: MIT */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/report.h"
#include "base/text.h"

static char *arguments_start;
static char *arguments_end;
static char *environment_end;

/* Containers' filters answer clone3 with ENOSYS, which would hide the real cause of a refusal. */
pid_t process_clone(uint64_t flags)
{
    return (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
}

static void disregard(int signal)
{
    (void)signal;
}

/* If SIGTSTP stopped the child before its exec, the parent would stay blocked in vfork(). */
static _Noreturn void run_unstoppably(void (*become)(const void *context), const void *context)
{
    if (signal(SIGTSTP, disregard) == SIG_IGN)
        signal(SIGTSTP, SIG_IGN);
    become(context);
    _exit(EXIT_FAILED);
}

pid_t process_spawn(void (*become)(const void *context), const void *context)
{
    sigset_t stop, before;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_BLOCK, &stop, &before);
    pid_t child = vfork();
    if (child == 0)
        run_unstoppably(become, context); /* NOLINT(clang-analyzer-unix.Vfork): never returns */
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

void process_close_others(const int *keep, size_t count)
{
    for (unsigned from = 3;;) {
        unsigned next = ~0U;

        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)from && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > from && syscall(SYS_close_range, from, next - 1, 0) < 0)
            die_errno("cannot close inherited descriptors");
        if (next == ~0U)
            return;
        from = next + 1;
    }
}

void process_reset_signals(void)
{
    sigset_t none;

    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_exec(int program, char *const argv[], int socket)
{
    char *const no_environment[] = {NULL};
    int moved = fcntl(program, F_DUPFD_CLOEXEC, HELPER_FD + 1);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (moved < 0 || null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(socket, HELPER_FD) < 0 || fcntl(HELPER_FD, F_SETFD, 0) < 0)
        die_errno("cannot prepare to start %s", argv[0]);
    process_close_others((int[]){HELPER_FD, moved}, 2);
    fexecve(moved, argv, no_environment);
    die_errno("cannot start %s", argv[0]);
}

/* The kernel lays the strings out one after another. */
static char *end_of(char **list, char *start)
{
    for (; *list == start; list++)
        start += strlen(start) + 1;
    return start;
}

void process_note_arguments(char **argv)
{
    if (!*argv)
        return;
    arguments_start = *argv;
    arguments_end = end_of(argv, arguments_start);
    environment_end = end_of(environ, arguments_end);
}

void process_retitle(const char *title)
{
    static char *no_environment[] = {NULL};

    environ = no_environment;
    prctl(PR_SET_NAME, title, 0L, 0L, 0L);
    if (!arguments_start)
        return;
    explicit_bzero(arguments_start, (size_t)(environment_end - arguments_start));
    string_copy(arguments_start, (size_t)(arguments_end - arguments_start), title);
}

void process_wipe_arguments_before(const char *kept)
{
    char *first = strchr(arguments_start, '\0') + 1;

    if (kept > first && kept < arguments_end)
        explicit_bzero(first, (size_t)(kept - first));
}

int process_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_wait(pid_t pid)
{
    int status;

    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return -1;
    return process_exit_status(status);
}
