/* SPDX-License-Identifier: MIT */
#include "tiers/shim.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/process.h"
#include "confine/user_map.h"
#include "proto/fdpass.h"

enum {
    SCOPE_BITS = 2,
};

/* Only a process that still has capabilities may map the box's own root. */
static _Noreturn void make_users(struct user_ids inside, struct user_ids outside, int link)
{
    int made = -1;

    if (unshare(CLONE_NEWUSER) < 0 || prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L) < 0 ||
        !user_map_write(inside, outside) ||
        (made = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC)) < 0 ||
        !fdpass_send(link, "", 1, &(struct fdpass_fds){{made}, 1}))
        die_errno("cannot make a user namespace for the tier");
    _exit(0);
}

int shim_make_users(const struct identity *identity, uid_t uid, gid_t gid)
{
    struct fdpass_fds made;
    int link[2];
    char byte;

    if (mount(NULL, "/", NULL, MS_SHARED | MS_REC, NULL) < 0)
        die_errno("cannot share the box's mounts with the tier");
    fdpass_pair(link);
    pid_t child = shim_fork();
    if (child == 0)
        make_users((struct user_ids){uid, gid}, (struct user_ids){identity->uid, identity->gid},
                   link[1]);
    close(link[1]);
    if (process_wait(child) != 0 || fdpass_receive(link[0], &byte, 1, &made) != 1 ||
        made.count != 1)
        die("the tier has no user namespace");
    close(link[0]);
    return made.fds[0];
}

pid_t shim_fork(void)
{
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child < 0)
        die_errno("cannot start a process of the tier");
    if (child > 0)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

void shim_signal(pid_t shim, int signal, enum box_scope scope)
{
    /* A stop of the whole box must not depend on the guest. */
    if (scope == BOX_EVERYONE && (signal == SIGSTOP || signal == SIGCONT))
        kill(-1, signal);
    /* Real-time signals queue, so none is merged with another. */
    if (shim > 0 && signal != SIGSTOP)
        sigqueue(shim, SIGRTMIN, (union sigval){.sival_int = signal << SCOPE_BITS | (int)scope});
}

int shim_open_signals(void)
{
    const int handled[] = {SIGRTMIN, SIGCHLD, SIGINT, SIGQUIT, SIGTSTP, SIGWINCH, SIGHUP};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(handled); i++)
        sigaddset(&set, handled[i]);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* A signal that is not from init is from the terminal, since the shim is in its foreground. */
bool shim_read_signal(int signals, struct init_message *message)
{
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return false;
    *message = (struct init_message){INIT_SIGNAL, (int)info.ssi_signo, BOX_FOREGROUND};
    if (message->value == SIGRTMIN) {
        message->value = info.ssi_int >> SCOPE_BITS;
        message->scope = info.ssi_int & ((1 << SCOPE_BITS) - 1);
    }
    return true;
}

uint64_t shim_ignored_signals(void)
{
    uint64_t ignored = 0;
    struct sigaction action;

    for (int signal = 1; signal < SIGRTMIN; signal++)
        if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= UINT64_C(1) << (signal - 1);
    return ignored;
}

uint32_t shim_add_words(struct text *text, char **words)
{
    uint32_t count = 0;

    for (; words[count]; count++)
        text_add_bytes(text, words[count], strlen(words[count]) + 1);
    return count;
}
