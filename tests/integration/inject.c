/* SPDX-License-Identifier: MIT */
/*
 * Makes one system call of one of agentjail's processes go wrong. strace cannot: it counts calls in
 * every process alike, so a fault meant for a child strikes the parent first.
 *
 *   inject REPORT list COMMAND...                     writes "PROCESS NUMBER NTH STAGE" for each
 *   inject REPORT fail PROCESS NUMBER NTH COMMAND...  that call fails with ENOMEM
 *   inject REPORT kill PROCESS NUMBER NTH COMMAND...  its process is killed there
 *
 * PROCESS is a place in the family: "0" is COMMAND, and "0.2" its second child. STAGE is "setup"
 * until the box's command is executed, which is then left alone, and "run" afterwards. `fail` and
 * `kill` write only the line of the call that they struck. The exit status is COMMAND's, and comes
 * once every process has gone.
 */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>

enum {
    MAX_PROCESSES = 64,
    MAX_CALL = 1024,
    OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
              PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL,
};

struct process {
    pid_t pid;
    char place[32]; /* empty until the parent's side of the fork has been seen */
    int children;
    bool began;
    bool failing;
    long call;
    long counts[MAX_CALL];
};

static struct process processes[MAX_PROCESSES];
static FILE *report;
static bool running;
static struct {
    const char *action;
    const char *place;
    long call;
    long nth;
} fault;

static _Noreturn void give_up(const char *what)
{
    perror(what);
    exit(2);
}

static struct process *find(pid_t pid)
{
    for (struct process *process = processes; process < processes + MAX_PROCESSES; process++) {
        if (process->pid == 0)
            process->pid = pid;
        if (process->pid == pid)
            return process;
    }
    errno = E2BIG;
    give_up("too many processes");
}

static void resume(const struct process *process, long signal)
{
    ptrace(PTRACE_SYSCALL, process->pid, 0L, signal);
}

/* Every filter permits getpid, and some kill for a number that is no call. */
static void replace_call(pid_t pid)
{
#ifdef __x86_64__
    ptrace(PTRACE_POKEUSER, pid, __builtin_offsetof(struct user_regs_struct, orig_rax), SYS_getpid);
#else
    ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL,
           &(struct iovec){&(int){SYS_getpid}, sizeof(int)});
#endif
}

static void replace_result(pid_t pid, long result)
{
#ifdef __x86_64__
    ptrace(PTRACE_POKEUSER, pid, __builtin_offsetof(struct user_regs_struct, rax), result);
#else
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){&result, sizeof(result)});
#endif
}

static void on_call(struct process *process)
{
    struct ptrace_syscall_info info = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof(info), &info);
    if (info.op == PTRACE_SYSCALL_INFO_EXIT && process->failing)
        replace_result(process->pid, -ENOMEM);
    process->failing = false;
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= MAX_CALL)
        return;

    process->call = (long)info.entry.nr;
    long nth = ++process->counts[process->call];
    if (fault.place && (process->call != fault.call || nth != fault.nth ||
                        strcmp(process->place, fault.place) != 0))
        return;
    fprintf(report, "%s %ld %ld %s\n", process->place, process->call, nth,
            running ? "run" : "setup");
    if (strcmp(fault.action, "kill") == 0) {
        kill(process->pid, SIGKILL);
    } else if (strcmp(fault.action, "fail") == 0) {
        replace_call(process->pid);
        process->failing = true;
    }
}

static void on_fork(struct process *parent)
{
    unsigned long pid;

    if (ptrace(PTRACE_GETEVENTMSG, parent->pid, 0L, &pid) < 0)
        return;
    struct process *child = find((pid_t)pid);
    char place[sizeof(child->place)];
    snprintf(place, sizeof(place), "%.16s.%d", parent->place, ++parent->children);
    memcpy(child->place, place, sizeof(place));
    if (child->began)
        resume(child, 0);
}

static void on_stop(struct process *process, int status)
{
    int event = status >> 16;

    if (!process->began) {
        process->began = true;
        if (*process->place)
            resume(process, 0);
        return;
    }
    /* agentjail starts its own helpers with execveat. */
    if (event == PTRACE_EVENT_EXEC && process != processes && process->call == SYS_execve) {
        running = true;
        ptrace(PTRACE_DETACH, process->pid, 0L, 0L);
        return;
    }
    bool at_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
    if (at_call)
        on_call(process);
    else if (event && event != PTRACE_EVENT_EXEC)
        on_fork(process);
    resume(process, at_call || event ? 0 : WSTOPSIG(status));
}

static void start(char **command)
{
    pid_t child = fork();

    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0L, 0L) == 0)
            execvp(command[0], command);
        give_up(command[0]);
    }
    if (child < 0 || waitpid(child, NULL, 0) < 0 ||
        ptrace(PTRACE_SETOPTIONS, child, 0L, (long)OPTIONS) < 0)
        give_up("cannot trace");
    processes[0] = (struct process){.pid = child, .place = "0", .began = true};
    resume(processes, 0);
}

int main(int argc, char **argv)
{
    int first = argc > 2 && strcmp(argv[2], "list") == 0 ? 3 : 6;
    int result = 2;
    int status;

    errno = EINVAL;
    if (argc <= first || !(report = fopen(argv[1], "we")))
        give_up("inject");
    fault.action = argv[2];
    if (first > 3) {
        fault.place = argv[3];
        fault.call = strtol(argv[4], NULL, 10);
        fault.nth = strtol(argv[5], NULL, 10);
    }
    start(argv + first);
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            on_stop(find(pid), status);
        else if (pid == processes[0].pid)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return fclose(report) == 0 ? result : 2;
}
