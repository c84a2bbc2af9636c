/* SPDX-License-Identifier: MIT */
/*
 * Each stream has a thread that copies with blocking calls, because the caller shares the flags of
 * these descriptors.
 */
#include "tiers/vm/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "init/pty.h"
#include "plan/environment.h"
#include "proto/init_proto.h"
#include "seccomp-profiles/filter.h"
#include "tiers/shim.h"
#include "tiers/vm/monitor.h"
#include "tiers/vm/service.h"

enum {
    CHUNK = 1 << 16,
    CAUSE_MS = 15000,
};

struct copier {
    int from;
    int to;
    bool is_output;
    pthread_t thread;
};

static struct {
    struct vm_command command;
    int terminal;
    int control;
    int failures;
    bool has_started;
    bool has_keys;
    struct copier copiers[VM_COMMAND + 1];
    size_t copier_count;
} self = {.failures = -1};

static void restore_terminal(void)
{
    if (self.has_keys)
        tcsetattr(self.terminal, TCSANOW, &self.command.modes);
}

static _Noreturn void die_of_guest(void)
{
    struct error error;

    restore_terminal();
    if (self.failures < 0 || poll(&(struct pollfd){self.failures, POLLIN, 0}, 1, CAUSE_MS) <= 0)
        die("--tier vm: the guest has lost the command");
    if (read(self.failures, &error, sizeof(error)) != sizeof(error))
        die("--tier vm: the virtual machine's monitor has died");
    die_error(&error);
}

static bool retries(int fd, short events)
{
    return errno == EINTR || (errno == EAGAIN && poll(&(struct pollfd){fd, events, 0}, 1, -1) != 0);
}

static bool write_all(int fd, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, bytes, length);

        if (written < 0 && !retries(fd, POLLOUT))
            return false;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return true;
}

static void *copy(void *context)
{
    const struct copier *copier = context;
    char bytes[CHUNK];

    for (ssize_t length; (length = read(copier->from, bytes, sizeof(bytes))) != 0;) {
        if (length < 0 ? retries(copier->from, POLLIN)
                       : write_all(copier->to, bytes, (size_t)length))
            continue;
        if (length > 0 && copier->is_output && errno != EPIPE && errno != EIO)
            die_errno("cannot write the command's output");
        break;
    }
    shutdown(copier->is_output ? copier->from : copier->to, copier->is_output ? SHUT_RD : SHUT_WR);
    return NULL;
}

static int open_channel(enum vm_purpose kind)
{
    int channel = service_open_channel(VM_SERVICE, 0, VM_PURPOSE(kind, getpid()));

    if (channel < 0)
        die_of_guest();
    return channel;
}

static void add_copier(int from, int to, bool is_output)
{
    self.copiers[self.copier_count++] = (struct copier){from, to, is_output, 0};
}

static bool errors_join_output(void)
{
    struct stat output, errors;

    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

static void open_streams(void)
{
    if (self.terminal >= 0) {
        int channel = open_channel(VM_TERMINAL);

        self.command.shares_terminal = !isatty(STDOUT_FILENO);
        add_copier(self.terminal, channel, false); /* take_keys() starts this one */
        add_copier(channel, self.terminal, true);
        if (tcgetattr(self.terminal, &self.command.modes) < 0 ||
            ioctl(self.terminal, TIOCGWINSZ, &self.command.size) < 0)
            die_errno("cannot look at the box's terminal");
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        enum vm_purpose kind = (enum vm_purpose)(VM_INPUT + fd);

        if (self.terminal >= 0 && isatty(fd))
            kind = VM_TERMINAL;
        else if (kind == VM_ERRORS && errors_join_output()) /* one channel keeps their order */
            kind = VM_OUTPUT;
        else if (kind == VM_INPUT)
            add_copier(fd, open_channel(kind), false);
        else
            add_copier(open_channel(kind), fd, true);
        self.command.streams[fd] = kind;
    }
}

static gid_t other_groups(gid_t own)
{
    autofree gid_t *groups = xcalloc(NGROUPS_MAX, sizeof(gid_t));

    for (int left = getgroups(NGROUPS_MAX, groups); left-- > 0;)
        if (groups[left] != own)
            return groups[left];
    return own;
}

static uint32_t add_shared_folders(struct text *bytes, const struct plan *plan)
{
    uint32_t count = 0;

    vec_each (mount, &plan->mounts) {
        if ((mount->purpose == FOR_WORKSPACE || mount->purpose == FOR_USER) && !mount->layer &&
            (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE))
            count += shim_add_words(bytes, (char *[]){mount->target, NULL});
    }
    return count;
}

static void send_command(const struct plan *plan, char **argv)
{
    const struct sock_fprog *filters[VM_MAX_FILTERS] = {plan->filter, plan->custom_filter};
    uint64_t tasks = plan->policy->limits[LIMIT_PIDS].amount;
    struct vm_command *command = &self.command;
    autotext struct text bytes = {0};

    for (int i = 0; i < RLIM_NLIMITS; i++)
        getrlimit(i, &command->limits[i]);
    if (tasks)
        command->limits[RLIMIT_NPROC] = (struct rlimit){tasks, tasks};
    for (size_t i = 0; i < VM_MAX_FILTERS && filters[i]; i++) {
        command->filter_lengths[i] = filters[i]->len;
        text_add_bytes(&bytes, filters[i]->filter, filters[i]->len * sizeof(struct sock_filter));
    }
    text_add_bytes(&bytes, plan->folder, strlen(plan->folder) + 1);
    command->arguments = shim_add_words(&bytes, argv);
    command->variables = shim_add_words(&bytes, environment_list(plan));
    command->shared_folders = command->is_first ? add_shared_folders(&bytes, plan) : 0;
    command->length = (uint32_t)bytes.length;
    command->ignored_signals = shim_ignored_signals();
    command->uid = plan->identity->uid;
    command->gid = plan->identity->gid;
    command->other_groups = other_groups(command->gid);
    command->wants_docker = command->is_first && plan->policy->docker;
    self.control = open_channel(VM_COMMAND);
    if (!file_write_all(self.control, command, sizeof(*command)) ||
        !file_write_all(self.control, bytes.data, bytes.length))
        die_of_guest();
}

static void start_copier(struct copier *copier)
{
    errno = pthread_create(&copier->thread, NULL, copy, copier);
    if (errno)
        die_errno("cannot copy the command's streams");
}

/* The guest's terminal does the editing and sends the signals from here on. */
static void take_keys(void)
{
    struct termios raw = self.command.modes;

    if (self.terminal < 0 || self.has_keys)
        return;
    self.has_keys = true;
    cfmakeraw(&raw);
    tcsetattr(self.terminal, TCSANOW, &raw);
    start_copier(&self.copiers[0]);
}

static void start_copying(void)
{
    self.has_started = true;
    if (!self.command.shares_terminal)
        take_keys();
    for (size_t i = self.terminal >= 0; i < self.copier_count; i++)
        start_copier(&self.copiers[i]);
}

static void await_output(void)
{
    for (size_t i = 0; self.has_started && i < self.copier_count; i++)
        if (self.copiers[i].is_output)
            pthread_join(self.copiers[i].thread, NULL);
}

static void receive_message(void (*stopped)(int signal))
{
    struct init_message message;

    if (recv(self.control, &message, sizeof(message), MSG_WAITALL) != sizeof(message))
        die_of_guest();
    if (message.type == INIT_READY && !self.has_started) {
        start_copying();
    } else if (message.type == VM_WANTS_KEYS) {
        take_keys();
    } else if (message.type == INIT_STOPPED) {
        stopped(SIGTSTP);
    } else if (message.type == INIT_ENDED) {
        await_output();
        /* If the monitor has gone, the output may have ended early. */
        if (poll(&(struct pollfd){self.failures, POLLIN, 0}, 1, 0) > 0)
            die_of_guest();
        restore_terminal();
        _exit(message.value);
    }
}

static bool would_end_command(int signal)
{
    return (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT) &&
           !(self.command.ignored_signals >> (signal - 1) & 1);
}

static void pass_signal(int signals)
{
    struct init_message message;
    struct winsize size;

    if (!shim_read_signal(signals, &message) || message.value == SIGCHLD)
        return;
    /* Nobody should have to wait for a boot in order to cancel it. */
    if (!self.has_started && would_end_command(message.value))
        _exit(128 + message.value);
    if (message.value == SIGWINCH && ioctl(self.terminal, TIOCGWINSZ, &size) == 0)
        send(self.control, &(struct init_message){VM_RESIZE, size.ws_row, size.ws_col},
             sizeof(message), MSG_DONTWAIT);
    send(self.control, &message, sizeof(message), MSG_DONTWAIT);
}

static void start_monitor(const struct vm_machine *machine)
{
    autoclose int service = service_listen(VM_SERVICE, SOCK_NONBLOCK);
    int failures[2];

    if (service < 0 || pipe2(failures, O_CLOEXEC) < 0)
        die_errno("--tier vm: cannot start the virtual machine's monitor");
    if (shim_fork() == 0)
        monitor_main(machine, service, failures[1]);
    close(failures[1]);
    self.failures = failures[0];
}

void proxy_main(const struct vm_machine *machine, const struct plan *plan, char **argv,
                bool is_first, void (*stopped)(int signal))
{
    self.command.umask = umask(077);
    self.command.is_first = is_first;
    self.terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    pty_enter();
    if (is_first)
        start_monitor(machine);
    filter_apply(&filter_strict);
    open_streams();
    send_command(plan, argv);

    struct pollfd waiting[] = {{self.control, POLLIN, 0}, {shim_open_signals(), POLLIN, 0}};
    for (;;) {
        if (waiting[1].fd < 0 || (poll(waiting, ARRAY_LEN(waiting), -1) < 0 && errno != EINTR))
            die_errno("cannot wait for the guest");
        if (waiting[0].revents)
            receive_message(stopped);
        if (waiting[1].revents)
            pass_signal(waiting[1].fd);
    }
}
