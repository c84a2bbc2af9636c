/* SPDX-License-Identifier: MIT */
#include "supervisor/exec/exec_client.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/exec_proto.h"
#include "proto/fdpass.h"
#include "supervisor/ending.h"
#include "supervisor/events/messages.h"
#include "supervisor/exec/exec_streams.h"
#include "supervisor/terminal/jobctl.h"
#include "tiers/process/tty_wait_probe.h"

enum {
    READY_MS = 60000,
    PROBE_MS = 1000,
};

/* These describe the terminal, which is not the one that the box was started from. */
static const char *const terminal_variables[] = {"TERM", "COLORTERM"};

static struct watch leader;
static struct box_fds box_fds = {-1, -1, -1, -1};
static int status;
static bool is_cut_off;

static void send_signal(int signal, enum box_scope scope)
{
    fdpass_send(leader.fd, &(struct init_message){INIT_SIGNAL, signal, scope},
                sizeof(struct init_message), NULL);
}

static void on_frozen(struct watch *watch, uint32_t events)
{
    (void)events;
    tier_call_succeed(CONTAINER_OF(watch, struct tier_call, watch), 0);
}

/* The supervisor goes on guarding the box, so nothing else need stop with the command. */
static void freeze(struct tier_call *call)
{
    tier_call_begin(call, READY_MS);
    tier_call_watch(call, fcntl(leader.fd, F_DUPFD_CLOEXEC, 0), EPOLLOUT, on_frozen);
}

static void thaw(void)
{
    send_signal(SIGCONT, BOX_COMMAND);
    send_signal(SIGCONT, BOX_FOREGROUND);
}

static int run_probe(const void *terminal)
{
    return tty_wait_probe_waiting(*(const int *)terminal, box_fds.root);
}

static void wants_input(int terminal, struct tier_call *call)
{
    tier_call_fork(
        call, (struct tier_job){run_probe, &terminal, {terminal, box_fds.root}, PROBE_MS, false});
}

static void send_request(char *const *argv)
{
    __attribute__((cleanup(strings_free))) strings variables = {0};
    autofree char *folder = getcwd(NULL, 0);
    autoclose int terminal = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    struct exec_command command = {
        .folder = folder ?: "/", .argv = argv, .has_terminal = terminal >= 0};

    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        command.has_terminal |= isatty(fd);
        command.streams[fd] = isatty(fd) ? -1 : exec_streams_lend(fd);
    }
    for (size_t i = 0; command.has_terminal && i < ARRAY_LEN(terminal_variables); i++) {
        const char *value = getenv(terminal_variables[i]);

        vec_push(&variables,
                 xasprintf("%s%s%s", terminal_variables[i], value ? "=" : "", value ?: ""));
    }
    vec_push(&variables, NULL);
    command.variables = variables.items;
    /* If the leader has gone, its last message says why. */
    if (!exec_send_request(leader.fd, &command) && errno != EPIPE && errno != ECONNRESET)
        die_errno("cannot hand the command to the box");
    exec_streams_start();
}

/* A peer that leaves a message unread resets the channel, which is reported ahead of its own. */
static bool receive(struct init_message *message, struct fdpass_fds *fds)
{
    ssize_t length = fdpass_receive(leader.fd, message, sizeof(*message), fds);

    if (length < 0 && errno == ECONNRESET)
        length = fdpass_receive(leader.fd, message, sizeof(*message), fds);
    return length == sizeof(*message);
}

static void await_leader(void)
{
    struct init_message message;
    struct fdpass_fds fds;

    if (!loop_await(leader.fd, POLLIN, READY_MS))
        die("the box does not answer");
    if (!receive(&message, &fds))
        die("the box has ended");
    if (message.type == INIT_FAILED && message.value == EAGAIN)
        die_with_fix(error_of("the box has as many processes as it may have"),
                     "end some, or raise --pids");
    if (message.type != INIT_READY || fds.count == 0 || fds.count != (size_t)message.value)
        die("cannot start a command in the box: %s",
            strerror(message.type == INIT_FAILED ? message.value : EMFILE));
    box_fds.root = fds.fds[0];
    box_fds.terminal = fds.count > 1 ? fds.fds[1] : -1;
}

static void on_leader(struct watch *watch, uint32_t events)
{
    struct init_message message;

    (void)events;
    is_cut_off = !receive(&message, NULL);
    if (!is_cut_off && message.type == INIT_STOPPED) {
        jobctl_stopped(message.value);
        return;
    }
    status = is_cut_off ? 128 + SIGKILL : message.value & UCHAR_MAX;
    loop_watch(watch, 0);
    ending_set_phase(RUN_ENDING);
    jobctl_cancel_suspension();
}

static void on_interrupted(int signal_status)
{
    ending_hurry(signal_status);
    ending_request(ENDING_INTERRUPTED);
}

static _Noreturn void on_failure(const struct error *error)
{
    report_divert(messages_add, NULL);
    jobctl_finish(true);
    if (error)
        report_error(error);
    messages_drain();
    _exit(EXIT_FAILED);
}

int exec_client_run(int channel, char *const *argv)
{
    static const struct tier_operations operations = {
        .signal = send_signal, .freeze = freeze, .thaw = thaw, .wants_input = wants_input};

    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    loop_init();
    leader = (struct watch){.fd = channel, .ready = on_leader, .urgent = true};
    box_use_operations(&operations);
    send_request(argv);
    await_leader();

    report_divert(messages_add, on_failure);
    ending_set_phase(RUN_RUNNING);
    jobctl_catch_signals(on_interrupted);
    jobctl_start(&box_fds);
    if (!loop_watch(&leader, EPOLLIN))
        die_errno("cannot wait for the command");
    fdpass_send(channel, &(struct init_message){.type = INIT_START}, sizeof(struct init_message),
                NULL);
    while (ending_phase() == RUN_RUNNING)
        loop_turn();

    bool delivered = exec_streams_finish();
    jobctl_finish(status > 128);
    if (is_cut_off)
        report("the box has ended, and the command with it");
    delivered &= messages_drain() == 0;
    report_divert(NULL, NULL);
    jobctl_pass_interrupt(status);
    return status == 0 && !delivered ? EXIT_FAILED : status;
}
