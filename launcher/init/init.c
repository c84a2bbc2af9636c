/* SPDX-License-Identifier: MIT */
/*
 * Init is a fork of the supervisor, and pid 1 of the box. The kernel shields it from the box's
 * signals, and being undumpable keeps the box from its memory and descriptors. When it ends, for
 * whatever reason, the kernel kills every other process in the box.
 *
 * For `agentjail exec` init forks a leader, which so has all of init's confinement. The leader
 * serves one command as init serves the first, with the client in the supervisor's place.
 */
#include "init/init.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "host/diagnose.h"
#include "init/exec_request.h"
#include "init/file_rules.h"
#include "init/network.h"
#include "init/pty.h"
#include "init/reaper.h"
#include "init/rootfs.h"
#include "init/streams.h"
#include "plan/protect.h"
#include "proto/fdpass.h"

static const struct init_tier *tier;
static int control;
static pid_t command;
static bool is_leader;

static void hang_up(void)
{
    tier->signal(command, SIGHUP, BOX_FOREGROUND);
    tier->signal(command, SIGHUP, BOX_COMMAND);
    tier->signal(command, SIGCONT, BOX_FOREGROUND);
}

/* If the supervisor has gone, it has reported why or was killed, so init exits in silence. */
static struct init_message receive(struct fdpass_fds *fds)
{
    struct init_message message;

    ssize_t length = fdpass_receive(control, &message, sizeof(message), fds);
    if (length < 0 && errno != ECONNRESET)
        die_errno("the box's init cannot hear the supervisor");
    if (length == sizeof(message))
        return message;
    if (is_leader)
        hang_up();
    _exit(EXIT_FAILED);
}

static int receive_fd(enum init_type type)
{
    struct fdpass_fds fds;

    if (receive(&fds).type != (int)type || fds.count != 1)
        die("the box's init has no room for a descriptor");
    return fds.fds[0];
}

static int receive_source(void)
{
    return receive_fd(INIT_SOURCE);
}

static void send_message(enum init_type type, int value, const struct fdpass_fds *fds)
{
    struct init_message message = {type, value, 0};

    if (fdpass_send(control, &message, sizeof(message), fds))
        return;
    if (errno != EPIPE && errno != ECONNRESET)
        die_errno("the box's init cannot reach the supervisor");
    _exit(EXIT_FAILED);
}

static void on_stopped(int signal)
{
    send_message(INIT_STOPPED, signal, NULL);
}

static void on_ended(int status)
{
    send_message(INIT_ENDED, status, NULL);
    _exit(0);
}

static void reap(int signals)
{
    static const struct box_events events = {on_stopped, on_ended};
    struct signalfd_siginfo info;

    (void)!read(signals, &info, sizeof(info));
    reaper_reap(command, &events);
}

static void send_socket(int family, int reply)
{
    autoclose int fd = network_socket(family, SOCK_STREAM);
    int cause = fd < 0 ? errno : 0;

    fdpass_send(reply, &cause, sizeof(cause), &(struct fdpass_fds){{fd}, fd >= 0});
}

static _Noreturn void serve(const struct plan *plan, char **argv);

static _Noreturn void fail_to_lead(const struct error *error)
{
    (void)error;
    send_message(INIT_FAILED, errno, NULL);
    _exit(EXIT_FAILED);
}

static _Noreturn void lead(const struct plan *box_plan, int channel)
{
    struct plan plan = *box_plan;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    is_leader = true;
    command = 0;
    close(control);
    control = channel;
    report_divert(NULL, fail_to_lead);
    struct exec_taken taken = exec_request_take(channel, &plan);
    autoclose int root = open("/", O_PATH | O_CLOEXEC);
    struct fdpass_fds fds = {{root, taken.terminal}, 1 + (taken.terminal >= 0)};

    send_message(INIT_READY, (int)fds.count, &fds);
    release_fd(&root);
    release_fd(&taken.terminal);
    report_divert(NULL, NULL);
    serve(&plan, taken.argv);
}

static void start_leader(const struct plan *plan, int channel)
{
    pid_t leader = fork();

    if (leader == 0)
        lead(plan, channel);
    if (leader < 0)
        fdpass_send(channel, &(struct init_message){INIT_FAILED, errno, 0},
                    sizeof(struct init_message), NULL);
}

static void handle_message(const struct plan *plan, char **argv)
{
    struct fdpass_fds fds;
    struct init_message message = receive(&fds);

    if (message.type == INIT_SIGNAL)
        tier->signal(command, message.value, (enum box_scope)message.scope);
    else if (message.type == INIT_START)
        command = (is_leader ? tier->start_another : tier->start)(plan, argv, on_stopped);
    else if (message.type == INIT_SOCKET && fds.count == 1)
        send_socket(message.value, fds.fds[0]);
    else if (message.type == INIT_EXEC && fds.count == 1)
        start_leader(plan, fds.fds[0]);
    if (message.type == INIT_START && !is_leader)
        streams_close_kept(plan->policy);
    fdpass_close_fds(&fds);
}

static _Noreturn void serve(const struct plan *plan, char **argv)
{
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    struct pollfd waiting[] = {
        {control, POLLIN, 0},
        {signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC), POLLIN, 0},
    };
    if (waiting[1].fd < 0)
        die_errno("the box's init cannot wait for signals");
    for (;;) {
        if (poll(waiting, ARRAY_LEN(waiting), -1) < 0) {
            if (errno != EINTR)
                die_errno("the box's init cannot wait");
            continue;
        }
        if (waiting[0].revents)
            handle_message(plan, argv);
        if (waiting[1].revents)
            reap(waiting[1].fd);
    }
}

static char **copy_arguments(char **argv)
{
    strings copy = {0};

    for (; *argv; argv++)
        vec_push(&copy, xstrdup(*argv));
    vec_push(&copy, NULL);
    return copy.items;
}

void init_main(const struct plan *plan, const struct init_tier *chosen, int control_socket)
{
    /* A supervisor that is pid 1 of a container has the same pid as this fork. */
    report_divert(NULL, NULL);

    char **argv = copy_arguments(plan->policy->command);
    control = control_socket;
    tier = chosen;
    streams_close_others(plan->policy, control);
    receive(NULL);
    identity_enter();
    /* These come after the change of ids, which would clear both. */
    if (prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L) < 0 ||
        prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) < 0)
        die_errno("the box's init cannot protect itself");

    streams_confine(plan->policy);
    struct rootfs rootfs = rootfs_build(plan, receive_source);
    protect_mount(plan);
    int master = pty_start_session();
    process_retitle("agentjail-init");

    /* The supervisor continues meanwhile. Init reads no INIT_START until it has confined itself. */
    struct fdpass_fds box_fds = {{rootfs.root, rootfs.home, rootfs.run_dir, master},
                                 3 + (master >= 0)};
    send_message(INIT_READY, (int)box_fds.count, &box_fds);
    fdpass_close_fds(&box_fds);

    file_rules_enforce(plan);

    /* A cgroup namespace is rooted where its maker is, so it comes after the move. */
    autoclose int network = receive_fd(INIT_NETWORK);
    if (setns(network, CLONE_NEWNET) < 0 || unshare(CLONE_NEWCGROUP) < 0)
        diagnose_die(DIAGNOSE_CGROUP, "enter the box's network and cgroup namespaces");
    release_fd(&network);

    /* On the other tiers, this process's children are the sandbox's own. */
    if (plan->policy->tier == TIER_PROCESS)
        reaper_report_leftovers();
    tier->confine(plan);
    serve(plan, argv);
}
