/* SPDX-License-Identifier: MIT */
/* Makes real system calls under each filter, in a child. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "host/install.h"
#include "seccomp-profiles/filter.h"

#define HIGH_BIT (1L << 32)

enum {
    KILLED = 128 + SIGSYS,
    /* The filter let the call through. The kernel then fails it with this errno: see outcome(). */
    PASSED = EDOM,
    MARK = 0x5eed, /* in the last argument of the call under test */
    CALL_FCHMODAT2 = 452,
    CALL_MSEAL = 462,
    CALL_OPEN_TREE_ATTR = 467,
    PROTOCOL_MPTCP = 262,
};

struct call {
    long number;
    long arguments[5];
};

static pid_t fork_without_core(void)
{
    pid_t child = fork();

    cr_assert_geq(child, 0);
    if (child == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    return child;
}

/*
 * The errno that the call gives under the filter, or KILLED. Of two filters that both give an
 * errno the newer wins, so an older one that fails this call with PASSED shows the verdict without
 * the kernel ever acting on the arguments.
 */
static int outcome(const char *name, struct call call)
{
    struct sock_filter backstop[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call.number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | PASSED),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const long *with = call.arguments;
    pid_t child = fork_without_core();

    if (child == 0) {
        filter_apply(&(struct sock_fprog){ARRAY_LEN(backstop), backstop});
        filter_apply(filter_named(name));
        syscall(call.number, with[0], with[1], with[2], with[3], with[4], (long)MARK);
        syscall(SYS_exit_group, errno);
    }
    return process_wait(child);
}

#define EXPECT(name, expected, number, ...) \
    do { \
        int got = outcome(name, (struct call){number, {__VA_ARGS__}}); \
        cr_expect_eq(got, expected, "%s: %s(%s) gave %d", name, #number, #__VA_ARGS__, got); \
    } while (0)

static const char *const for_commands[] = {"strict", "default", "nested"};
#define EXPECT_ALL(...) \
    for (size_t each = 0; each < ARRAY_LEN(for_commands); each++) \
    EXPECT(for_commands[each], __VA_ARGS__)

static int shell_status(const char *name, const char *script)
{
    pid_t child = fork_without_core();

    if (child == 0) {
        filter_apply(filter_named(name));
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(127);
    }
    return process_wait(child);
}

Test(seccomp, knows_its_filters_by_name)
{
    cr_expect_eq(filter_named("gateway"), &filter_gateway);
    cr_expect_null(filter_named("constants"));
}

Test(seccomp, runs_a_shell)
{
    for (size_t i = 0; i < ARRAY_LEN(for_commands); i++)
        cr_expect_eq(shell_status(for_commands[i], "exit $(echo 3 | tr 3 7)"), 7);
}

Test(seccomp, unknown_calls_look_unimplemented)
{
    EXPECT_ALL(ENOSYS, 1000, 0);
    EXPECT_ALL(ENOSYS, 100000, 0);
    EXPECT_ALL(ENOSYS, -1, 0); /* how a tracer skips a call */
    EXPECT_ALL(PASSED, CALL_FCHMODAT2, 0);
    EXPECT_ALL(PASSED, CALL_MSEAL, 0);
}

Test(seccomp, refuses_dangerous_calls)
{
    EXPECT_ALL(EPERM, SYS_bpf, 0);
    EXPECT_ALL(EPERM, SYS_perf_event_open, 0);
    EXPECT_ALL(EPERM, SYS_userfaultfd, 0);
    EXPECT_ALL(EPERM, SYS_io_uring_setup, 0);
    EXPECT_ALL(EPERM, SYS_keyctl, 0);
    EXPECT_ALL(EPERM, SYS_add_key, 0);
    EXPECT_ALL(EPERM, SYS_open_by_handle_at, 0);
    EXPECT_ALL(EPERM, SYS_finit_module, 0);
    EXPECT_ALL(PASSED, SYS_openat, 0);
}

Test(seccomp, refuses_terminal_injection_on_32_bits)
{
    EXPECT_ALL(EPERM, SYS_ioctl, 0, TIOCSTI);
    EXPECT_ALL(EPERM, SYS_ioctl, 0, TIOCSTI | HIGH_BIT);
    EXPECT_ALL(EPERM, SYS_ioctl, 0, TIOCLINUX | HIGH_BIT);
    EXPECT_ALL(EPERM, SYS_ioctl, 0, TIOCSETD);
    EXPECT_ALL(PASSED, SYS_ioctl, 0, TIOCGWINSZ);
    EXPECT_ALL(PASSED, SYS_ioctl, 0, TIOCGWINSZ | HIGH_BIT);
}

static bool socket_is_permitted(int family, int type, int protocol)
{
    if (family == AF_INET || family == AF_INET6)
        return (type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) ||
               (type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP));
    return family == AF_UNIX || (family == AF_NETLINK && protocol == NETLINK_ROUTE);
}

Test(seccomp, permits_only_plain_sockets)
{
    const int families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET, AF_ALG, AF_VSOCK};
    const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_RAW, SOCK_SEQPACKET};
    const int protocols[] = {0, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_SCTP, PROTOCOL_MPTCP};

    for (size_t f = 0; f < ARRAY_LEN(families); f++)
        for (size_t t = 0; t < ARRAY_LEN(types); t++)
            for (size_t p = 0; p < ARRAY_LEN(protocols); p++)
                EXPECT("default",
                       socket_is_permitted(families[f], types[t], protocols[p]) ? PASSED
                                                                                : EAFNOSUPPORT,
                       SYS_socket, families[f], types[t] | SOCK_CLOEXEC, protocols[p]);
    EXPECT("nested", PASSED, SYS_socket, AF_INET, SOCK_RAW, IPPROTO_TCP);
    EXPECT("nested", EAFNOSUPPORT, SYS_socket, AF_INET, SOCK_RAW, IPPROTO_SCTP);
    EXPECT_ALL(EAFNOSUPPORT, SYS_socket, AF_VSOCK | HIGH_BIT, SOCK_STREAM);
    EXPECT_ALL(PASSED, SYS_socket, AF_INET | HIGH_BIT, SOCK_STREAM);
    EXPECT_ALL(EAFNOSUPPORT, SYS_socketpair, AF_TIPC, SOCK_STREAM);
    EXPECT_ALL(PASSED, SYS_socketpair, AF_UNIX, SOCK_STREAM);
}

Test(seccomp, only_nested_makes_namespaces_and_mounts)
{
    const long flags[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,   CLONE_NEWNET,
                          CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP};
    const long calls[] = {SYS_setns,  SYS_mount,  SYS_umount2,    SYS_pivot_root,
                          SYS_chroot, SYS_fsopen, SYS_move_mount, CALL_OPEN_TREE_ATTR};

    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        EXPECT("default", EPERM, SYS_clone, flags[i] | SIGCHLD);
        EXPECT("default", EPERM, SYS_unshare, flags[i] | CLONE_FS);
        EXPECT("nested", PASSED, SYS_clone, flags[i] | SIGCHLD);
        EXPECT("nested", PASSED, SYS_unshare, flags[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
        EXPECT("default", EPERM, calls[i], 0);
        EXPECT("nested", PASSED, calls[i], 0);
    }
    EXPECT("default", ENOSYS, SYS_clone3, 0);
    EXPECT("nested", PASSED, SYS_clone3, 0);
    EXPECT_ALL(PASSED, SYS_clone, CLONE_VM | CLONE_VFORK | SIGCHLD);
    EXPECT_ALL(PASSED, SYS_unshare, CLONE_FS);
}

Test(seccomp, strict_drops_debugging)
{
    EXPECT("strict", EPERM, SYS_ptrace, 0);
    EXPECT("default", PASSED, SYS_ptrace, 0);
    EXPECT("strict", EPERM, SYS_process_vm_writev, 0);
    EXPECT("default", PASSED, SYS_process_vm_writev, 0);
    EXPECT("strict", EPERM, SYS_personality, ADDR_NO_RANDOMIZE);
    EXPECT("default", PASSED, SYS_personality, ADDR_NO_RANDOMIZE);
    EXPECT_ALL(EPERM, SYS_personality, READ_IMPLIES_EXEC);
    EXPECT_ALL(PASSED, SYS_personality, 0xffffffff);
}

Test(seccomp, a_command_may_add_filters_but_no_listener)
{
    EXPECT_ALL(EINVAL, SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    EXPECT_ALL(PASSED, SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC);
    EXPECT_ALL(PASSED, SYS_landlock_restrict_self, 0);
}

#ifdef __x86_64__
static int i386_getpid_status(const char *name)
{
    pid_t child = fork_without_core();

    if (child == 0) {
        long result = 20;

        if (name)
            filter_apply(filter_named(name));
        __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
        _exit(result == getpid() ? 0 : 1);
    }
    return process_wait(child);
}

Test(seccomp, other_abis_are_fatal)
{
    int unfiltered = i386_getpid_status(NULL); /* a fault, on a kernel without that ABI */

    cr_expect_eq(i386_getpid_status("default"), unfiltered == 0 ? KILLED : unfiltered);
    EXPECT_ALL(KILLED, SYS_getpid | __X32_SYSCALL_BIT, 0);
    EXPECT_ALL(PASSED, SYS_getpid, 0);
}
#endif

Test(seccomp, gateway_cannot_open_start_or_dial)
{
    EXPECT("gateway", KILLED, SYS_openat, 0);
    EXPECT("gateway", KILLED, SYS_execve, 0);
    EXPECT("gateway", KILLED, SYS_clone, 0);
    EXPECT("gateway", KILLED, SYS_socket, AF_INET, SOCK_STREAM);
    EXPECT("gateway", KILLED, SYS_connect, 0);
    EXPECT("gateway", PASSED, SYS_accept4, 0);
    EXPECT("gateway", PASSED, SYS_splice, 0);
    EXPECT("gateway", KILLED, SYS_ioctl, 0, TIOCSTI);
    EXPECT("gateway", PASSED, SYS_ioctl, 0, FIONREAD);
    EXPECT("gateway", PASSED, SYS_ioctl, 0, SIOCOUTQ);
    EXPECT("gateway", KILLED, SYS_mmap, 0, 0, PROT_READ | PROT_EXEC);
    EXPECT("gateway", KILLED, SYS_mprotect, 0, 0, PROT_EXEC);
    EXPECT("gateway", PASSED, SYS_mmap, 0, 0, PROT_READ | PROT_WRITE);
}

Test(seccomp, gateway_cannot_aim_a_socket_elsewhere)
{
    EXPECT("gateway", KILLED, SYS_sendto, 0, 0, 0, MSG_FASTOPEN | MSG_NOSIGNAL);
    EXPECT("gateway", PASSED, SYS_sendto, 0, 0, 0, MSG_NOSIGNAL);
    EXPECT("gateway", KILLED, SYS_sendmsg, 0, 0, MSG_FASTOPEN);
    EXPECT("gateway", PASSED, SYS_sendmsg, 0, 0, MSG_NOSIGNAL);
    EXPECT("gateway", KILLED, SYS_sendmmsg, 0, 0, 0, MSG_FASTOPEN);
    EXPECT("gateway", PASSED, SYS_sendmmsg, 0, 0, 0, MSG_NOSIGNAL);
    EXPECT("gateway", KILLED, SYS_setsockopt, 0, IPPROTO_IPV6, IPV6_RTHDR);
    EXPECT("gateway", PASSED, SYS_setsockopt, 0, SOL_SOCKET, SO_LINGER);
}

Test(seccomp, inspector_outlives_a_probe_that_it_is_refused)
{
    EXPECT("inspector", ENOSYS, SYS_openat, 0);
    EXPECT("inspector", ENOSYS, SYS_execve, 0);
    EXPECT("inspector", ENOSYS, SYS_socket, AF_INET, SOCK_STREAM);
    EXPECT("inspector", ENOSYS, SYS_connect, 0);
    EXPECT("inspector", ENOSYS, SYS_ioctl, 0, TIOCSTI);
    EXPECT("inspector", KILLED, SYS_sendmsg, 0, 0, MSG_FASTOPEN);
    EXPECT("inspector", KILLED, SYS_mprotect, 0, 0, PROT_EXEC);
    EXPECT("inspector", PASSED, SYS_sendmsg, 0, 0, MSG_NOSIGNAL);
    EXPECT("inspector", PASSED, SYS_rt_sigprocmask, 0);
    EXPECT("gateway", PASSED, SYS_rt_sigprocmask, 0);
}

/* Runs the build's compiler on `profile`. Returns its status, and what it printed in `output`. */
static int compile(const char *target, const char *profile, struct text *output)
{
    autofree char *compiler = xasprintf("%s/../../tools/compile-seccomp", install_helpers());
    autoclose int input = memfd_create("profile", 0);
    int ends[2];

    cr_assert(file_write_all(input, profile, strlen(profile)));
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork_without_core();
    if (child == 0) {
        dup2(input, STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl(compiler, compiler, target, "/dev/stdin", (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    cr_assert(file_read_fd(ends[0], 1 << 20, output));
    close(ends[0]);
    return process_wait(child);
}

Test(seccomp, compiler_names_the_line_at_fault)
{
    const char *const mistakes[][2] = {
        {"\nallow reed", ":2: unknown system call \"reed\""},
        {"alow read", ":1: unknown action"},
        {"allow read if arg6 is 1", ":1: expected arg0 to arg5"},
        {"allow read if arg1 is TYPO", ":1: expected a defined name"},
        {"allow read if arg1 is 1 or arg1 is 2", ":1: expected \"and\""},
        {"allow read if arg0 is 1\nkill read if arg1 is 1", ":2: exceptions with different"},
        {"include stdin", ":1: includes nest too deeply"},
    };

    for (size_t i = 0; i < ARRAY_LEN(mistakes); i++) {
        autotext struct text output = {0};

        cr_expect_neq(compile("x86_64-linux-gnu", mistakes[i][0], &output), 0);
        cr_expect_not_null(strstr(text_string(&output), mistakes[i][1]), "%s", output.data);
    }
}

Test(seccomp, compiler_uses_the_targets_numbers)
{
    const char *profile = "define future 999\nallow open openat future # arm64 has no open";
    autotext struct text output = {0};

    cr_assert_eq(compile("aarch64-linux-gnu", profile, &output), 0, "%s", output.data);
    cr_expect_not_null(strstr(output.data, " 0xc00000b7}"), "AUDIT_ARCH_AARCH64");
    cr_expect_not_null(strstr(output.data, " 0x38}"), "openat");
    cr_expect_not_null(strstr(output.data, " 0x3e7}"), "future");
    cr_expect_null(strstr(output.data, " 0x101}"), "the openat of x86-64");
    cr_expect_neq(compile("s390x-linux-gnu", profile, &output), 0);
}
