/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/leader.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/process.h"
#include "base/report.h"
#include "init/command.h"
#include "init/reaper.h"
#include "tiers/guest/vm/docker.h"
#include "tiers/guest/vm/unshared.h"
#include "tiers/process/tty_wait_probe.h"

enum {
    PROBE_MS = 250,
    DRAIN_STEP_MS = 10,
    DRAIN_STEPS = 1500, /* in a row without progress */
    MAX_TABLE_BYTES = 16 << 20,
};

static struct vm_command setup;
static int control;
static int terminal;
static struct sock_fprog filters[VM_MAX_FILTERS];
static const char *folder;
static char **argv;
static char **variables;
static char **shared_folders;

static void send_message(int type, int value)
{
    file_write_all(control, &(struct init_message){type, value, 0}, sizeof(struct init_message));
}

static _Noreturn void fail(const struct error *error)
{
    if (error)
        report_error(error);
    send_message(INIT_ENDED, EXIT_FAILED);
    _exit(EXIT_FAILED);
}

static bool receive(void *bytes, size_t length)
{
    return recv(control, bytes, length, MSG_WAITALL) == (ssize_t)length;
}

static char **take_words(char **at, uint32_t count)
{
    char **words = (char **)xcalloc(count + 1, sizeof(*words));

    for (uint32_t i = 0; i < count; i++, *at += strlen(*at) + 1)
        words[i] = *at;
    return words;
}

static void receive_command(void)
{
    char *at = receive(&setup, sizeof(setup)) ? xcalloc(1, setup.length) : NULL;

    if (!at || !receive(at, setup.length))
        _exit(EXIT_FAILED);
    for (size_t i = 0; i < VM_MAX_FILTERS; i++) {
        filters[i] = (struct sock_fprog){setup.filter_lengths[i], (struct sock_filter *)at};
        at += setup.filter_lengths[i] * sizeof(struct sock_filter);
    }
    folder = at;
    at += strlen(folder) + 1;
    argv = take_words(&at, setup.arguments);
    variables = take_words(&at, setup.variables);
    shared_folders = take_words(&at, setup.shared_folders);
}

static void take_streams(const int *ends)
{
    if (setsid() < 0 || (terminal >= 0 && (ioctl(terminal, TIOCSCTTY, 0) < 0 ||
                                           tcsetattr(terminal, TCSANOW, &setup.modes) < 0 ||
                                           ioctl(terminal, TIOCSWINSZ, &setup.size) < 0 ||
                                           fchown(terminal, setup.uid, setup.gid) < 0)))
        die_errno("the guest cannot set up its terminal");
    /* Only its owner can open /dev/stdout again. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(ends[setup.streams[fd]], fd) < 0 || fchown(fd, setup.uid, setup.gid) < 0)
            die_errno("the guest cannot take descriptor %d", fd);
    process_close_others((int[]){control, terminal}, 2);
}

static void become_user(void)
{
    gid_t others = setup.other_groups;

    for (int i = 0; i < RLIM_NLIMITS; i++)
        if (setrlimit(i, &setup.limits[i]) < 0)
            die_errno("the guest cannot set resource limit %d", i);
    if (!capability_drop_bounds() || setgroups(others != setup.gid, &others) < 0 ||
        setgid(setup.gid) < 0 || setuid(setup.uid) < 0 ||
        !capability_set((struct capabilities){0}) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        die_errno("the guest cannot become user %u", setup.uid);
}

static _Noreturn void become_command(void)
{
    if (setpgid(0, 0) < 0 || (terminal >= 0 && tcsetpgrp(terminal, getpid()) < 0))
        die_errno("the guest cannot put the command in the foreground");
    file_write_string(AT_FDCWD, "/proc/self/oom_score_adj", "0");
    become_user();
    umask(setup.umask);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, setup.ignored_signals >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
    for (size_t i = 0; i < VM_MAX_FILTERS && filters[i].len > 0; i++)
        if (prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filters[i], 0L, 0L) < 0)
            die_errno("the guest cannot load the seccomp filter");
    command_exec(folder, argv, variables);
}

/* A row has "NUMBER: LOCAL REMOTE STATE UNSENT:UNREAD ". */
static uint64_t count_queued(const char *table)
{
    autotext struct text rows = {0};
    uint64_t total = 0;

    file_read(AT_FDCWD, table, MAX_TABLE_BYTES, &rows);
    for (char *rest = rows.data, *row; (row = strsep(&rest, "\n"));) {
        int at = 0;

        (void)!sscanf(row, "%*s %*s %*s %*s %n", &at);
        total += strtoul(row + at, &row, 16);
        total += *row == ':' ? strtoul(row + 1, NULL, 16) : 0;
    }
    return total;
}

/* The machine ends with its first command, so what that has written or sent must leave first. */
static void end_everyone(void)
{
    autoclose int root = open("/", O_RDONLY | O_CLOEXEC);
    uint64_t last = 0;

    kill(-1, SIGKILL);
    unshared_finish();
    if (setup.wants_docker)
        syncfs(root);
    else
        sync();
    for (int idle = 0; idle < DRAIN_STEPS; idle++) {
        uint64_t queued = count_queued("/proc/net/tcp") + count_queued("/proc/net/tcp6");

        if (queued == 0)
            return;
        if (queued != last)
            idle = 0;
        last = queued;
        poll(NULL, 0, DRAIN_STEP_MS);
    }
    report("data was lost: the guest ended with bytes that it could not send");
}

static void reap(int signals, pid_t command)
{
    struct signalfd_siginfo info;
    int status;

    (void)!read(signals, &info, sizeof(info));
    while (waitpid(command, &status, WNOHANG | WUNTRACED) > 0) {
        if (WIFSTOPPED(status)) {
            send_message(INIT_STOPPED, WSTOPSIG(status));
            continue;
        }
        if (setup.is_first)
            end_everyone();
        send_message(INIT_ENDED, process_exit_status(status));
        _exit(0);
    }
}

static void handle_message(pid_t command)
{
    struct init_message message;

    if (!receive(&message, sizeof(message))) {
        kill(-command, SIGHUP);
        _exit(EXIT_FAILED);
    }
    if (message.type == VM_RESIZE)
        ioctl(
            terminal, TIOCSWINSZ,
            &(struct winsize){(unsigned short)message.value, (unsigned short)message.scope, 0, 0});
    else
        reaper_signal(command, terminal < 0 ? -1 : tcgetpgrp(terminal), message.value,
                      (enum box_scope)message.scope);
}

/* The probe reads the terminal, which a process in the background of its session may not. */
static _Noreturn void probe_terminal(void)
{
    autofree char *link = xasprintf("/proc/self/fd/%d", terminal);

    setsid();
    _exit(tty_wait_probe_waiting(open(link, O_RDONLY | O_NOCTTY | O_NONBLOCK), open("/", O_PATH)));
}

static bool wants_keys(void)
{
    struct termios modes;

    if (tcgetattr(terminal, &modes) < 0 || modes.c_lflag != setup.modes.c_lflag)
        return true;
    pid_t probe = fork();
    if (probe == 0)
        probe_terminal();
    return probe < 0 || process_wait(probe) != 0;
}

void leader_main(const int ends[VM_COMMAND + 1])
{
    sigset_t children;

    control = ends[VM_COMMAND];
    terminal = ends[VM_TERMINAL];
    receive_command();
    take_streams(ends);
    report_divert(NULL, fail);
    send_message(INIT_READY, 0);
    if (setup.wants_docker)
        docker_start(variables, setup.gid);

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    struct pollfd waiting[] = {{control, POLLIN, 0},
                               {signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0}};
    pid_t command = waiting[1].fd < 0 ? -1 : fork();
    if (command < 0)
        die_errno("cannot start the command");
    if (command == 0)
        become_command();
    setpgid(command, command);
    unshared_start(shared_folders, terminal);
    for (;;) {
        int ready = poll(waiting, ARRAY_LEN(waiting), setup.shares_terminal ? PROBE_MS : -1);

        if (ready == 0 && wants_keys()) {
            setup.shares_terminal = false;
            send_message(VM_WANTS_KEYS, 0);
        }
        if (ready <= 0)
            continue;
        if (waiting[0].revents)
            handle_message(command);
        reap(waiting[1].fd, command);
    }
}
