/* SPDX-License-Identifier: MIT */
/*
 * Makes system calls for the tests, with arguments that change nothing.
 *
 *   probe CALL...                  prints "CALL ERRNO" for each (0 is success), or "CALL killed"
 *   probe --without-ipv6 COMMAND   runs COMMAND as on a kernel that has no IPv6
 *   probe --without CALL COMMAND   runs COMMAND as on a kernel that lacks CALL
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HIGH_BIT (1L << 32)
#define I386_CALL (1L << 40)
#define X32_CALL (1L << 30)

enum {
    NO_FD = -1,
    UNASSIGNED_CALL = 1000,
    I386_UNSHARE = 310,
    USER_MODE_FAULTS_ONLY = 1
};

struct call {
    const char *name;
    long number;
    long arguments[6];
};

/* Unfiltered, each succeeds or fails with something other than EPERM and ENOSYS. */
static const struct call calls[] = {
    {"getpid", SYS_getpid, {0}},
    {"jit", SYS_mmap, {0, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, NO_FD, 0}},
    {"ptrace", SYS_ptrace, {PTRACE_TRACEME}},
    {"unshare-files", SYS_unshare, {CLONE_FILES}},
    {"unshare-user", SYS_unshare, {CLONE_NEWUSER}},
    {"clone-user", SYS_clone, {CLONE_NEWUSER | SIGCHLD}},
    {"clone3", SYS_clone3, {0}},
    {"setns", SYS_setns, {NO_FD}},
    {"mount", SYS_mount, {0}},
    {"open_tree", SYS_open_tree, {NO_FD}},
    {"openat2", SYS_openat2, {NO_FD}},
    {"close_range", SYS_close_range, {1, 0}},
    {"bpf", SYS_bpf, {-1, 0, 1 << 20}},
    {"perf_event_open", SYS_perf_event_open, {0, 0, 0, NO_FD, -1}},
    {"userfaultfd", SYS_userfaultfd, {USER_MODE_FAULTS_ONLY}},
    {"keyctl", SYS_keyctl, {-1}},
    {"add_key", SYS_add_key, {0}},
    {"request_key", SYS_request_key, {0}},
    {"io_uring_setup", SYS_io_uring_setup, {0}},
    {"unassigned", UNASSIGNED_CALL, {0}},
    {"socket-unix", SYS_socket, {AF_UNIX, SOCK_STREAM}},
    {"socket-inet", SYS_socket, {AF_INET, SOCK_STREAM}},
    {"socket-route", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
    {"socket-uevent", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT}},
    /* An invalid type: EINVAL comes before the kernel would look for the family's module. */
    {"socket-vsock", SYS_socket, {AF_VSOCK, -1}},
    {"socket-packet", SYS_socket, {AF_PACKET, -1}},
    {"socket-alg", SYS_socket, {AF_ALG, -1}},
    {"socket-vsock-high", SYS_socket, {AF_VSOCK | HIGH_BIT, -1}},
    {"ioctl-winsize", SYS_ioctl, {NO_FD, TIOCGWINSZ}},
    {"ioctl-sti", SYS_ioctl, {NO_FD, TIOCSTI}},
    {"ioctl-sti-high", SYS_ioctl, {NO_FD, TIOCSTI | HIGH_BIT}},
    {"ioctl-linux", SYS_ioctl, {NO_FD, TIOCLINUX}},
    {"ioctl-linux-high", SYS_ioctl, {NO_FD, TIOCLINUX | HIGH_BIT}},
#ifdef __x86_64__
    {"i386-unshare-user", I386_UNSHARE | I386_CALL, {CLONE_NEWUSER}},
    {"x32-unshare-user", SYS_unshare | X32_CALL, {CLONE_NEWUSER}},
#endif
};

static _Noreturn void fail(const char *what)
{
    perror(what);
    exit(2);
}

static const struct call *call_named(const char *name)
{
    for (size_t i = 0; i < COUNT(calls); i++) {
        if (strcmp(calls[i].name, name) == 0)
            return &calls[i];
    }
    errno = ENOENT;
    fail(name);
}

/* Returns 0 or an errno. */
static int make(const struct call *call)
{
    const long *with = call->arguments;
#ifdef __x86_64__
    if (call->number & I386_CALL) {
        int result = (int)(call->number & ~I386_CALL);
        __asm__ volatile("int $0x80" : "+a"(result) : "b"(with[0]) : "memory");
        return result < 0 ? -result : 0;
    }
#endif
    long result = syscall(call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
    return result < 0 ? errno : 0;
}

static void report(const struct call *call)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(make(call));
    if (child < 0 || waitpid(child, &status, 0) < 0)
        fail("fork");
    if (WIFEXITED(status))
        printf("%s %d\n", call->name, WEXITSTATUS(status));
    else
        printf("%s killed\n", call->name);
}

/* Runs `command` with a call failing whenever its first argument, masked, is `first`. */
static _Noreturn void run_without(long number, unsigned mask, unsigned first, unsigned error,
                                  char **command)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT(code), code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        fail("seccomp");
    execvp(command[0], command);
    fail(command[0]);
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "--without-ipv6") == 0)
        run_without(SYS_socket, ~0U, AF_INET6, EAFNOSUPPORT, argv + 2);
    if (argc > 3 && strcmp(argv[1], "--without") == 0)
        run_without(call_named(argv[2])->number, 0, 0, ENOSYS, argv + 3);
    for (int i = 1; i < argc; i++)
        report(call_named(argv[i]));
    return 0;
}
