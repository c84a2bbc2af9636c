/* SPDX-License-Identifier: MIT */
#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"

enum {
    READ_SIZE = 1 << 16,
    NO_PIDFD_POLL_MS = 5,
};

struct child_launch {
    const struct child *child;
    int program; /* is executed if the child has no path */
    const int *fds;
    int count;
    int *failure; /* the errno, in memory that the parent shares until the exec */
};

/* Every source is first copied above the targets, so that no dup2() overwrites a later one. */
static bool place_fds(const int *fds, int count)
{
    int copies[CHILD_MAX_FDS];
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int i = 0; i < count; i++)
        if ((copies[i] = fcntl(fds[i] < 0 ? null : fds[i], F_DUPFD_CLOEXEC, count)) < 0)
            return false;
    for (int i = 0; i < count; i++)
        if (dup2(copies[i], i) < 0)
            return false;
    return true;
}

static void become(const void *context)
{
    const struct child_launch *launch = context;
    const struct child *child = launch->child;
    char *const *argv = (char *const *)child->argv;
    char *const *environment = child->environment ?: (char *[]){NULL};
    int program = child->path ? -1 : fcntl(launch->program, F_DUPFD_CLOEXEC, launch->count);

    if (child->detached)
        setsid();
    process_reset_signals();
    if ((!child->folder || chdir(child->folder) == 0) && place_fds(launch->fds, launch->count) &&
        syscall(SYS_close_range, launch->count, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
        (!child->prepare || child->prepare(child->context))) {
        if (child->path)
            execve(child->path, argv, environment);
        else
            fexecve(program, argv, environment);
    }
    *launch->failure = errno;
    _exit(EXIT_CANNOT_EXECUTE);
}

static pid_t start(const struct child *child, int program, const int *fds, size_t count)
{
    int failure = 0;
    pid_t pid =
        process_spawn(become, &(struct child_launch){child, program, fds, (int)count, &failure});

    if (!failure)
        return pid;
    process_wait(pid);
    errno = failure;
    return -1;
}

pid_t child_start(const struct child *child, const int *fds, size_t count)
{
    return start(child, -1, fds, count);
}

pid_t child_start_helper(int program, const char *const *argv, int socket)
{
    int fds[] = {-1, -1, STDERR_FILENO, [HELPER_FD] = socket};

    return start(&(struct child){.argv = argv, .detached = true}, program, fds, ARRAY_LEN(fds));
}

/* Makes the pipe for one standard stream. Only this process's end is non-blocking. */
static bool open_stream(int stream, int *ours, int *theirs)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    ours[stream] = ends[stream == STDIN_FILENO];
    theirs[stream] = ends[stream != STDIN_FILENO];
    return fcntl(ours[stream], F_SETFL, O_NONBLOCK) == 0;
}

static void feed(const struct child *child, int *fd, size_t *fed)
{
    ssize_t count = *fd < 0 ? 0 : write(*fd, child->input + *fed, child->input_length - *fed);

    if (count > 0)
        *fed += (size_t)count;
    if (*fed == child->input_length)
        release_fd(fd);
}

/* Reads what is waiting, and closes the pipe at its end. False if there is more than `limit`. */
static bool collect(int *fd, struct text *text, size_t limit)
{
    while (*fd >= 0) {
        size_t room = limit > text->length ? limit - text->length : 0;
        char excess;

        room = room < READ_SIZE ? room : READ_SIZE;
        text_reserve(text, room);
        ssize_t count = room ? read(*fd, text->data + text->length, room) : read(*fd, &excess, 1);
        if (count > 0 && room)
            text->length += (size_t)count;
        text->data[text->length] = '\0';
        if (count == 0)
            release_fd(fd);
        if (count <= 0 || !room)
            return count <= 0;
    }
    return true;
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

/*
 * Waits for the process rather than for its output, which a daemon that it started may hold open.
 */
static bool serve(const struct child *child, pid_t pid, int *ours, struct error *error)
{
    uint64_t deadline = child->milliseconds ? loop_now() + child->milliseconds : UINT64_MAX;
    autoclose int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    uint64_t longest_wait = pidfd < 0 ? NO_PIDFD_POLL_MS : INT_MAX;

    for (size_t fed = 0;;) {
        bool ended = has_ended(pid);

        feed(child, &ours[STDIN_FILENO], &fed);
        if (!collect(&ours[STDOUT_FILENO], child->output, child->limit) ||
            !collect(&ours[STDERR_FILENO], child->errors, child->limit))
            return error_set(error, "printed too much");
        if (ended)
            return true;
        uint64_t now = loop_now();
        if (now >= deadline)
            return error_set(error, "timed out after %g s", child->milliseconds / 1000.0);
        struct pollfd waits[] = {{child->cancel ? *child->cancel : -1, POLLRDHUP, 0},
                                 {ours[STDIN_FILENO], POLLOUT, 0},
                                 {ours[STDOUT_FILENO], POLLIN, 0},
                                 {ours[STDERR_FILENO], POLLIN, 0},
                                 {pidfd, POLLIN, 0},
                                 {-1, 0, 0}};
        uint64_t wait = deadline - now < longest_wait ? deadline - now : longest_wait;
        if (child->serves_loop)
            loop_poll(waits, ARRAY_LEN(waits) - 1, (int)wait);
        else
            poll(waits, ARRAY_LEN(waits), (int)wait);
        if (waits[0].revents)
            return error_set(error, "was cancelled");
    }
}

static pid_t start_with_pipes(const struct child *child, int *ours, int *theirs)
{
    bool merged = child->errors == child->output;
    int fds[CHILD_MAX_FDS];
    size_t count = 0;

    if ((child->input_length && !open_stream(STDIN_FILENO, ours, theirs)) ||
        (child->output && !open_stream(STDOUT_FILENO, ours, theirs)) ||
        (child->errors && !merged && !open_stream(STDERR_FILENO, ours, theirs)))
        return -1;
    fds[count++] = theirs[STDIN_FILENO];
    fds[count++] = theirs[STDOUT_FILENO];
    fds[count++] = theirs[merged ? STDOUT_FILENO : STDERR_FILENO];
    for (size_t i = 0; i < child->extra_count && count < CHILD_MAX_FDS; i++)
        fds[count++] = child->extra_fds[i];
    return child_start(child, fds, count);
}

int child_run(const struct child *child, struct error *error)
{
    /* Both ends of each pipe stay open here until the end, so feeding never raises SIGPIPE. */
    int ours[] = {-1, -1, -1}, theirs[] = {-1, -1, -1};
    struct sigaction inherited;
    int status = -1;

    /* With SIGCHLD ignored, the kernel would discard the exit status. */
    sigaction(SIGCHLD, NULL, &inherited);
    if (inherited.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    pid_t pid = start_with_pipes(child, ours, theirs);
    if (pid < 0) {
        error_set(error, "cannot be started: %s", strerror(errno));
    } else if (serve(child, pid, ours, error)) {
        status = process_wait(pid);
    } else {
        kill(child->detached ? -pid : pid, SIGKILL);
        process_wait(pid);
    }
    if (inherited.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_IGN);
    for (size_t i = 0; i < ARRAY_LEN(ours); i++) {
        release_fd(&ours[i]);
        release_fd(&theirs[i]);
    }
    return status;
}
