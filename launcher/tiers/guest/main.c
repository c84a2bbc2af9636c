/* SPDX-License-Identifier: MIT */
/*
 * agentjail-guest is the first process inside gVisor, and the command's parent. A further command
 * gets another as its parent. It enforces nothing, and nothing outside trusts it for more than an
 * exit status.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "init/reaper.h"
#include "proto/fdpass.h"
#include "proto/guest_proto.h"
#include "tiers/guest/launch.h"

static int link_to_shim;
static bool told_of_stop;

static void send_message(enum init_type type, int value)
{
    struct init_message message = {type, value, 0};

    if (!fdpass_send(link_to_shim, &message, sizeof(message), NULL))
        _exit(EXIT_FAILED);
}

static void on_stopped(int signal)
{
    told_of_stop = true;
    send_message(INIT_STOPPED, signal);
}

static void on_ended(int status)
{
    send_message(INIT_ENDED, status);
    if (getpid() != 1)
        _exit(0);
}

static void connect_to_shim(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), GUEST_ROOT "%s", name);
    link_to_shim = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link_to_shim < 0 || connect(link_to_shim, (struct sockaddr *)&address, sizeof(address)) < 0)
        die_errno("the guest cannot reach agentjail");
}

static void handle_message(struct launched launched)
{
    struct init_message message;

    if (fdpass_receive(link_to_shim, &message, sizeof(message), NULL) != sizeof(message))
        _exit(EXIT_FAILED);
    reaper_signal(launched.command, launched.terminal < 0 ? -1 : tcgetpgrp(launched.terminal),
                  message.value, (enum box_scope)message.scope);
}

static void reap(int signals, pid_t command)
{
    static const struct box_events events = {on_stopped, on_ended};
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof(info)) <= 0)
        return;
    told_of_stop = false;
    reaper_reap(command, &events);
    /* Debian 12's gVisor may signal a stop that waitpid() does not report. */
    if (!told_of_stop && info.ssi_signo == SIGCHLD && info.ssi_code == CLD_STOPPED &&
        info.ssi_pid == (uint32_t)command)
        on_stopped(info.ssi_status);
}

/* Succeeds if each path leads to its target afterwards, whoever made the link. */
static int make_symlinks(char **words)
{
    bool all_lead_there = true;

    for (; words[0] && words[1]; words += 2) {
        autofree char *parent = path_parent(words[1]);
        autofree char *target = path_join(parent, words[0]);
        struct stat wanted;
        struct stat found;

        if (file_make_folders(parent, 0755))
            (void)!symlink(words[0], words[1]);
        all_lead_there &= stat(target, &wanted) == 0 && stat(words[1], &found) == 0 &&
                          wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino;
    }
    return !all_lead_there;
}

int main(int argc, char **argv)
{
    sigset_t all;

    if (argc > 1 && string_equal(argv[1], GUEST_SYMLINK))
        return make_symlinks(argv + 2);
    /* gVisor does not shield its first process from signals. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    connect_to_shim(argc > 1 ? argv[1] : GUEST_LINK);

    struct pollfd waiting[] = {
        {link_to_shim, POLLIN, 0},
        {signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0},
    };
    struct launched launched = launch_command(link_to_shim);
    reaper_report_leftovers();
    for (;;) {
        if (waiting[1].fd < 0 || (poll(waiting, ARRAY_LEN(waiting), -1) < 0 && errno != EINTR))
            die_errno("the guest's init cannot wait");
        if (waiting[0].revents)
            handle_message(launched);
        reap(waiting[1].fd, launched.command);
    }
}
