/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "init/pty.h"
#include "plan/environment.h"
#include "tiers/gvisor/gvisor.h"
#include "tiers/gvisor/streams.h"
#include "tiers/shim.h"

enum {
    BOOT_MS = 120000,
    HIGH_DESCRIPTOR = 1000,
    MAX_ERROR_BYTES = 1 << 16,
    BOOT_POLL_MS = 20,
    BOX_END_MS = 3000,
};

/* The first guest has connected, so runsc can start further ones. */
#define BOOTED GUEST_ROOT "/booted"

static char link_name[32] = GUEST_LINK;
static char *process_file; /* only in a shim that joins */
static struct sockaddr_un link_address = {.sun_family = AF_UNIX};

static int listen_for_guest(void)
{
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    snprintf(link_address.sun_path, sizeof(link_address.sun_path), GUEST_SHARED "%s", link_name);
    unlink(link_address.sun_path);
    if (listener < 0 ||
        bind(listener, (struct sockaddr *)&link_address, sizeof(link_address)) < 0 ||
        listen(listener, 1) < 0)
        die_errno("cannot listen for gVisor's guest");
    return listener;
}

/* An old release refuses flags that it does not know. Asking it would cost a tenth of a start. */
static bool predates_directfs(void)
{
    autoclose int program = file_open_exact(AT_FDCWD, GVISOR_RUNSC, O_RDONLY, 0);
    struct stat info;

    if (program < 0 || fstat(program, &info) < 0)
        return false;
    size_t size = (size_t)info.st_size;
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, program, 0);
    return bytes != MAP_FAILED && memmem(bytes, size, "\177ELF", 4) == bytes &&
           !memmem(bytes, size, "directfs", strlen("directfs")) &&
           memmem(bytes, size, "ignore-cgroups", strlen("ignore-cgroups"));
}

/*
 * A process with threads waits about 10 ms each time that its table of descriptors grows. One
 * inherited descriptor with a high number gives each of runsc's processes a large table at once.
 */
static void widen_descriptor_table(void)
{
    autoclose int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    fcntl(null, F_DUPFD, HIGH_DESCRIPTOR);
}

static _Noreturn void become_runsc(int users, int terminal)
{
    const char *const join_argv[] = {
        "runsc", ("--root=" GUEST_ROOT "/state"), "exec", "--process", process_file, "agentjail",
        NULL};
    const char *const argv[] = {
        "runsc",
        ("--root=" GUEST_ROOT "/state"),
        /* The guest's sockets are those of the box's network, which leads only to the gateway. */
        "--network=host",
        "--ignore-cgroups",
        ("--panic-log=" GVISOR_ERRORS),
        "--overlay2=none",
        "--host-uds=open",
        /*
         * With directfs, files are changed from a mount namespace in which no protected path is a
         * mount point, so the kernel lets each be renamed or removed.
         */
        process_file || predates_directfs() ? "--file-access-mounts=shared" : "--directfs=false",
        "run",
        ("--bundle=" GUEST_ROOT),
        "agentjail",
        NULL,
    };
    /* For a guest with a terminal, gVisor takes any one of the three streams to be that. */
    int errors = terminal >= 0 ? terminal
                               : file_open_exact(AT_FDCWD, GVISOR_ERRORS,
                                                 O_WRONLY | O_CREAT | O_APPEND, 0600);
    int input = terminal >= 0 ? terminal : open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (errors < 0 || input < 0 || setsid() < 0 || setns(users, CLONE_NEWUSER) < 0 ||
        dup2(input, STDIN_FILENO) < 0 || dup2(errors, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0)
        die_errno("cannot prepare to start runsc");
    widen_descriptor_table();
    umask(022);
    process_reset_signals();
    execve(GVISOR_RUNSC, (char *const *)(process_file ? join_argv : argv), (char *[]){NULL});
    die_errno("cannot execute it");
}

static _Noreturn void runsc_failed(const char *when)
{
    autotext struct text errors = {0};

    gvisor_streams_finish();
    file_read_exact(AT_FDCWD, GVISOR_ERRORS, MAX_ERROR_BYTES, &errors);
    const char *said = errors.length ? string_trim(errors.data) : "see above, if it gave a reason";
    die_with_fix(
        error_of("--tier gvisor: runsc failed %s: %.*s", when, (int)strcspn(said, "\n"), said),
        "install a runsc of December 2022 or later (sudo apt install runsc)");
}

/* The box's end takes the guest of a further command first, and this process a moment later. */
static _Noreturn void lose_guest(void)
{
    if (!process_file)
        runsc_failed("while the command ran");
    gvisor_streams_finish();
    poll(NULL, 0, BOX_END_MS);
    _exit(128 + SIGKILL);
}

static int await_guest(int listener, pid_t runsc)
{
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    autoclose int ended = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd waiting[] = {{listener, POLLIN, 0}, {ended, POLLIN, 0}};

    while (!waiting[0].revents) {
        struct signalfd_siginfo info;
        int ready = poll(waiting, ARRAY_LEN(waiting), BOOT_MS);

        (void)!read(ended, &info, sizeof(info));
        if (ready == 0 || (ready < 0 && errno != EINTR) || waitpid(runsc, NULL, WNOHANG) != 0)
            runsc_failed("to start");
    }
    int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (link < 0 || unlink(link_address.sun_path) < 0)
        die_errno("cannot reach gVisor's guest");
    return link;
}

static int pack(const struct plan *plan, char **argv, struct guest_setup *setup)
{
    /* The guest's kernel log is gVisor's own, and the usual way to tell that it is there. */
    static const struct sock_filter allow_dmesg[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_syslog, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog *filters[GUEST_MAX_FILTERS] = {plan->filter, plan->custom_filter};
    autotext struct text bytes = {0};
    int file = memfd_create("command", MFD_CLOEXEC);

    text_add_bytes(&bytes, allow_dmesg, sizeof(allow_dmesg));
    setup->filter_lengths[0] = ARRAY_LEN(allow_dmesg);
    for (size_t i = 0; i < GUEST_MAX_FILTERS && filters[i]; i++) {
        setup->filter_lengths[i] += filters[i]->len;
        text_add_bytes(&bytes, filters[i]->filter, filters[i]->len * sizeof(struct sock_filter));
    }
    text_add_bytes(&bytes, plan->folder, strlen(plan->folder) + 1);
    setup->arguments = shim_add_words(&bytes, argv);
    setup->variables = shim_add_words(&bytes, environment_list(plan));
    if (file < 0 || !file_write_all(file, bytes.data, bytes.length) || lseek(file, 0, SEEK_SET) < 0)
        die_errno("cannot hand the command to gVisor's guest");
    return file;
}

static void pass_signal(int signals, int link, pid_t runsc)
{
    struct init_message message;

    if (!shim_read_signal(signals, &message))
        return;
    if (message.value == SIGCHLD) {
        if (waitpid(runsc, NULL, WNOHANG) != 0)
            lose_guest();
        return;
    }
    fdpass_send(link, &message, sizeof(message), NULL);
}

static void receive_from_guest(int link, void (*stopped)(int signal))
{
    struct init_message message;

    if (fdpass_receive(link, &message, sizeof(message), NULL) != sizeof(message))
        lose_guest();
    if (message.type == INIT_STOPPED) {
        stopped(SIGTSTP);
    } else if (message.type == INIT_ENDED) {
        gvisor_streams_finish();
        _exit(message.value);
    }
}

static _Noreturn void serve(int link, pid_t runsc, void (*stopped)(int signal))
{
    struct pollfd waiting[] = {
        {link, POLLIN, 0},
        {gvisor_streams_pipe(STDOUT_FILENO), POLLIN, 0},
        {gvisor_streams_pipe(STDERR_FILENO), POLLIN, 0},
        {shim_open_signals(), POLLIN, 0},
    };
    for (;;) {
        if (waiting[3].fd < 0 || (poll(waiting, ARRAY_LEN(waiting), -1) < 0 && errno != EINTR))
            die_errno("cannot wait for gVisor's guest");
        if (waiting[0].revents)
            receive_from_guest(link, stopped);
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
            if (waiting[fd].revents)
                gvisor_streams_pump(fd);
        if (waiting[3].revents && !waiting[0].revents)
            pass_signal(waiting[3].fd, link, runsc);
    }
}

static void await_boot(void)
{
    for (int waited = 0; access(BOOTED, F_OK) < 0; waited += BOOT_POLL_MS) {
        if (waited > BOOT_MS)
            die("gVisor has not started");
        poll(NULL, 0, BOOT_POLL_MS);
    }
}

void gvisor_shim(const struct plan *plan, char **argv, int users, bool joins,
                 void (*stopped)(int signal))
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    struct guest_setup setup = {
        .ignored_signals = shim_ignored_signals(),
        .uid = plan->identity->uid,
        .gid = plan->identity->gid,
        .umask = umask(077),
        .has_terminal = terminal >= 0,
    };
    struct fdpass_fds fds = {{pack(plan, argv, &setup)}, 1};

    pty_enter();
    gvisor_streams_lend(&setup, &fds);
    if (joins) {
        await_boot();
        snprintf(link_name, sizeof(link_name), GUEST_LINK "-%d", getpid());
        process_file = gvisor_write_process(link_name, terminal >= 0);
    } else {
        gvisor_write_bundle(plan, terminal >= 0);
    }
    int listener = listen_for_guest();
    pid_t runsc = fork();
    if (runsc < 0)
        die_errno("cannot start runsc");
    if (runsc == 0)
        become_runsc(users, terminal);

    int link = await_guest(listener, runsc);
    close(listener);
    if (joins)
        unlink(process_file);
    else if (mkdir(BOOTED, 0700) < 0)
        die_errno("cannot create %s", BOOTED);
    if (!fdpass_send(link, &setup, sizeof(setup), &fds))
        runsc_failed("to start");
    serve(link, runsc, stopped);
}
