/* SPDX-License-Identifier: MIT */
#include "tiers/guest/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/process.h"
#include "base/report.h"
#include "confine/user_map.h"
#include "init/command.h"
#include "proto/fdpass.h"
#include "proto/guest_proto.h"

static void take_streams(const struct guest_setup *setup, const int *lent, int terminal)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (dup2(setup->is_terminal[fd] ? terminal : *lent++, fd) < 0 ||
            fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK) < 0 ||
            (setup->offsets[fd] > 0 && lseek(fd, setup->offsets[fd], SEEK_SET) < 0))
            die_errno("the guest cannot take descriptor %d", fd);
    }
}

static bool lacks_terminal_device(void)
{
    autoclose int device = open("/dev/tty", O_RDWR | O_NOFOLLOW | O_CLOEXEC);

    return device < 0;
}

/* In Debian 12's gVisor, /dev/tty cannot be opened. */
static void mend_terminal_device(int terminal)
{
    autofree char *own = xasprintf("/proc/1/fd/%d", terminal);

    if (lacks_terminal_device() && (unlink("/dev/tty") == 0 || errno == ENOENT))
        (void)!symlink(own, "/dev/tty");
}

/* To gVisor the user is root, and so is the owner of their files. A namespace renames both. */
static void become_user(const struct guest_setup *setup)
{
    if (setup->uid == 0 && setup->gid == 0)
        return;
    if (unshare(CLONE_NEWUSER) < 0 ||
        !user_map_write((struct user_ids){setup->uid, setup->gid}, (struct user_ids){0, 0}))
        die_errno("the guest cannot become user %u", setup->uid);
    (void)capability_drop_bounds();
    if (!capability_set((struct capabilities){0}))
        die_errno("the guest cannot drop capabilities");
}

static strings take_words(char **at, uint32_t count)
{
    strings words = {0};

    for (; count > 0; count--, *at += strlen(*at) + 1)
        vec_push(&words, *at);
    return words;
}

static void preload(strings *variables, const char *library)
{
    vec_each (variable, variables) {
        if (string_after(*variable, "LD_PRELOAD=")) {
            *variable = xasprintf("%s:%s", *variable, library);
            return;
        }
    }
    vec_push(variables, xasprintf("LD_PRELOAD=%s", library));
}

/* See preload.c and preload_tty.c. */
static void preload_if_needed(strings *variables, int terminal)
{
    struct stat info;

    if (fstatat(AT_FDCWD, "/", &info, AT_NO_AUTOMOUNT) < 0)
        preload(variables, GUEST_ROOT GUEST_PRELOAD);
    if (getppid() == 1 || !lacks_terminal_device())
        return;
    preload(variables, GUEST_ROOT GUEST_PRELOAD_TTY);
    vec_push(variables, xasprintf(GUEST_TTY_VARIABLE "=/proc/%d/fd/%d", getppid(), terminal));
}

struct guest_launch {
    const struct guest_setup *setup;
    int packed;
    int terminal;
};

static _Noreturn void become_command(const void *context)
{
    const struct guest_launch *launch = context;
    const struct guest_setup *setup = launch->setup;
    struct text bytes = {0};

    if (!file_read_fd(launch->packed, GUEST_MAX_BYTES, &bytes))
        die_errno("the guest cannot read its command");
    if (setpgid(0, 0) < 0 || (launch->terminal >= 0 && tcsetpgrp(launch->terminal, getpid()) < 0))
        die_errno("the guest cannot put the command in the foreground");
    umask(setup->umask);
    for (int number = 1; number < SIGRTMIN; number++)
        if (setup->ignored_signals >> (number - 1) & 1)
            signal(number, SIG_IGN);

    char *at = bytes.data;
    for (size_t i = 0; i < GUEST_MAX_FILTERS && setup->filter_lengths[i] > 0; i++) {
        struct sock_fprog filter = {setup->filter_lengths[i], (struct sock_filter *)at};

        /* gVisor knows none of the flags that filter_apply() passes. */
        if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
            prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter, 0L, 0L) < 0)
            die_errno("the guest cannot load the seccomp filter");
        at += setup->filter_lengths[i] * sizeof(struct sock_filter);
    }
    const char *folder = at;
    at += strlen(folder) + 1;
    strings argv = take_words(&at, setup->arguments);
    strings variables = take_words(&at, setup->variables);
    preload_if_needed(&variables, launch->terminal);
    vec_push(&argv, NULL);
    vec_push(&variables, NULL);
    command_exec(folder, argv.items, variables.items);
}

struct launched launch_command(int link)
{
    struct guest_setup setup;
    struct fdpass_fds fds;
    struct launched launched = {.terminal = -1};

    if (fdpass_receive(link, &setup, sizeof(setup), &fds) != sizeof(setup) ||
        fds.count + setup.is_terminal[0] + setup.is_terminal[1] + setup.is_terminal[2] != 4)
        die("the guest did not get its command");
    if (setup.has_terminal) {
        launched.terminal = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (getpid() == 1)
            mend_terminal_device(launched.terminal);
    }
    take_streams(&setup, fds.fds + 1, launched.terminal);
    become_user(&setup);

    launched.command = process_spawn(become_command,
                                     &(struct guest_launch){&setup, fds.fds[0], launched.terminal});
    if (launched.command < 0)
        die_errno("cannot start the command");
    fdpass_close_fds(&fds);
    return launched;
}
